name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
      - run: make audit dist
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist}
