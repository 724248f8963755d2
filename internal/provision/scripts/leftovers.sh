# Fails, and names them, if other processes still run after a moment's grace.
others() {
  names=
  for dir in /proc/[0-9]*; do
    case ${dir#/proc/} in
      1 | $$) ;;
      *) { read -r name <"$dir/comm"; } 2>/dev/null && [ "$name" != fountain-guest ] && names="$names $name" ;;
    esac
  done
  [ -n "$names" ]
}

for pause in 0.05 0.2 0.75 1; do
  others || exit 0
  sleep $pause
done
others || exit 0
echo "[fountain] Still running:$names"
exit 1
