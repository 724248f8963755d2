#!/bin/sh
# Usage, in a git checkout: run.sh AGENT PREPARATION APPROACH...
# The agent prepares once. Each approach then runs at the same time, in a fork with
# that disk and that memory, and leaves try-N.patch for git apply.
set -eu
agent=$1 preparation=$2
shift 2

base=$(fountain conv create "$agent" --repo . -p "$preparation")
forks=
trap 'fountain conv terminate $base $forks' EXIT
fountain conv wait "$base"

for approach in "$@"; do
  forks="$forks $(fountain fork "$base" --queue -p "$approach")"
done

n=0
for fork in $forks; do
  n=$((n + 1))
  fountain conv wait "$fork" || echo "Try $n did not finish. Its patch is what it had done." >&2
  # A patch that cannot be taken keeps its sandbox, so that the work is not lost.
  fountain diff "$fork" > "try-$n.patch" || { trap - EXIT; echo "Kept:$forks" >&2; exit 1; }
done
