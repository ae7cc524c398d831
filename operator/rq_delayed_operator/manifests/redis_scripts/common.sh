# shellcheck shell=sh
# Opens each command. They run in Redis's container, so they use only its image's programs and POSIX sh.
set -eu

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

needs() {
  for program; do
    command -v "$program" >/dev/null || fail "Redis's image lacks $program"
  done
}

# From the environment, the password shows in no list of processes.
live() { REDISCLI_AUTH=$REDIS_PASSWORD redis-cli -e -h 127.0.0.1 -p "$REDIS_PORT" "$@" </dev/null; }

needs redis-cli
answer=$(live ping 2>&1) || fail "Redis is not ready: $answer"
