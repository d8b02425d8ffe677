#!/bin/sh
# A made-up service for a target of the kind "exec". Its state is in the directory $1:
# "secret" is the one secret that it accepts, and "sessions" lists its open sessions.
set -eu
cd "$1"
request=$(cat)
secret=$(printf '%s\n' "$request" | sed -n 's/.*"secret": *"\([^"]*\)".*/\1/p')
action=$(printf '%s\n' "$request" | sed -n 's/.*"action": *"\([^"]*\)".*/\1/p')
accepted=false
if [ "$secret" = "$(cat secret)" ]; then accepted=true; fi

case $action in
check) echo '{"ok": true}' ;;
login) echo "{\"ok\": true, \"accepted\": $accepted}" ;;
probe) echo "{\"ok\": $accepted}" ;;
set) printf '%s' "$secret" >secret && echo '{"ok": true}' ;;
sessions) echo "{\"ok\": true, \"sessions\": [$(cat sessions)]}" ;;
end) : >sessions && echo '{"ok": true}' ;;
*) echo '{"ok": false, "error": "unknown action"}' ;;
esac
