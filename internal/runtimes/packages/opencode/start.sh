# Picks the build for this processor, which the package's own install script would have done.
if [ "$(uname -m)" = aarch64 ]; then
  build=arm64
elif grep -qw avx2 /proc/cpuinfo; then
  build=x64
else
  build=x64-baseline
fi
# Its HTTP API on loopback is open unless it has a password.
export OPENCODE_SERVER_PASSWORD="$(cat /proc/sys/kernel/random/uuid)"
exec "${0%/*}/node_modules/opencode-linux-$build/bin/opencode" acp
