  - name: orders-db
    kind: postgres
    adminUrl: postgres://orders_rotator:made-up@127.0.0.1:19543/postgres?sslmode=disable
    role: orders_app
    probe: SELECT 1
    store: {kind: file, path: ../targets/orders-db/store}
    consumers:
      - {name: shop, reload: [test, "!", -e, ../targets/orders-db/consumer-is-down]}
database: env:FIXTURE_DATABASE_URL
