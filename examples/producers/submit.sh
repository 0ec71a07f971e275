#!/bin/sh
# Submits a task with redis-cli and jq, and prints the result from its reply queue.
#
#   GREENLOOP_REDIS_URL=redis://... sh submit.sh REPO TASK KEY
set -eu
redis() { redis-cli -e --no-auth-warning -u "$GREENLOOP_REDIS_URL" "$@"; }

job=$(jq -n --arg repo "$1" --arg task "$2" --arg key "$3" '{$repo, input: {$task}, $key, reply_to: "replies:\($key)"}')
redis XADD greenloop:intake '*' job "$job" >&2
result=$(redis BRPOP "replies:$3" 0 | tail -n 1)
printf '%s\n' "$result"
[ "$(printf %s "$result" | jq -r .status)" = done ]
