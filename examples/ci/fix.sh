#!/bin/sh
# Usage, at a repository's root: fix.sh AGENT CHECK
# If the command CHECK fails, has the agent fix that, and leaves the change in fix.patch.
set -eu
output=$(sh -c "$2" 2>&1) && exit 0

id=$(printf 'This command fails. Fix the cause, and do not weaken the check.\n\n$ %s\n%s\n' "$2" "$(printf '%s' "$output" | tail -c 20000)" |
  fountain conv create "$1" --repo . --queue --budget seconds=1200 --label "commit=$(git rev-parse --short HEAD)" -p -)
trap 'fountain conv terminate --tree "$id"' EXIT
fountain conv wait "$id" --timeout 30m
fountain diff "$id" > fix.patch
