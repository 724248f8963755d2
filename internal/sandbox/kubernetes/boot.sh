# Runs from the image alone, before anything on the sandbox's disk can.
# Usage: boot.sh reach | boot.sh prepare DIRECTORY...
set -eu

reaches() { timeout "$1" bash -c 'exec 3<>"/dev/tcp/$WITNESS_HOST/$WITNESS_PORT"' 2>/dev/null; }

if [ "$1" = reach ]; then
  reaches 5 || reaches 5
  exit
fi
shift

seed() {
  for dir; do
    rm -rf "/disk/$dir"
    if [ -d "/$dir" ]; then cp -a "/$dir" /disk/; else mkdir "/disk/$dir"; fi
  done
  sync -f /disk
  touch /disk/seeded
  sync /disk
}
[ -e /disk/seeded ] || seed "$@" &
seeding=$!

# A cluster applies a policy some time after the pod starts.
while [ -n "$WITNESS_HOST" ] && reaches 1; do
  [ $SECONDS -lt 10 ] || exit 42
  sleep 0.2
done
wait $seeding
