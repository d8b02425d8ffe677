#!/usr/bin/env bash
# Runs a command with a throwaway PostgreSQL server, on which the tests then keep their data.
# With -s the server syncs its commits to disk, as a benchmark needs.
# If PostgreSQL is not installed the command is skipped, which is a failure when ALLOWED_SKIP is set.
set -euo pipefail
fsync=off
if [ "$1" = -s ]; then fsync=on && shift; fi
if ! server=$(command -v postgres); then
  echo "Skipped the run on PostgreSQL, which is not installed." >&2
  if [ -n "${ALLOWED_SKIP:-}" ]; then exit 1; fi
  exit 0
fi
bin=$(dirname "$(readlink -f "$server")")
dir=$(mktemp -d)
chmod 777 "$dir"

# PostgreSQL refuses to run as root, so root runs its programs as the user nobody.
run() {
  if [ "$(id -u)" = 0 ]; then
    set -- setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
  fi
  (cd / && "$@" >/dev/null)
}

trap 'run "$bin/pg_ctl" -D "$dir/data" -m immediate stop; rm -rf "$dir"' EXIT
export DUNGEONQ_TEST_POSTGRES_PORT=$((20000 + RANDOM % 10000))
run "$bin/initdb" -D "$dir/data" -U root -A trust -E UTF8 --locale=C --no-sync
run "$bin/pg_ctl" -D "$dir/data" -l "$dir/log" -o "-h 127.0.0.1 -k '' -p $DUNGEONQ_TEST_POSTGRES_PORT -c fsync=$fsync -c max_connections=400" start
"$@"
