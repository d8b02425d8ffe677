# Every path is relative, because a target's configuration digest covers its paths as they are written.
listen: {owner: "localhost:0", decoy: "127.0.0.1:0", assistant: "127.0.0.1:0"}
themes: [../freight.yaml]
alerts:
  - {name: on-call, kind: webhook, url: "env:FIXTURE_WEBHOOK_URL", secret: whsec_bWFkZS11cC1tYWRlLXVwLW1hZGUtdXAh}
targets:
  - name: cache
    kind: exec
    command: [sh, ../service.sh, ../targets/cache]
    env: {REGION: north}
    store: {kind: file, path: ../targets/cache/store}
  - name: queue
    kind: exec
    command: [sh, ../service.sh, ../targets/queue]
    store: {kind: file, path: ../targets/queue/store}
    consumers:
      - {name: worker, reload: [test, "!", -e, ../targets/queue/consumer-is-down]}
