package sandbox

// SudoScript stands in for sudo, which setup scripts use out of habit. Commands
// are root already, and no program can gain privileges.
const SudoScript = `#!/bin/sh
user=root
while [ $# -gt 0 ]; do
  case $1 in
    -u | --user) user=$2; shift ;;
    --user=*) user=${1#*=} ;;
    -[a-zA-Z]*u) user=$2; shift ;;
    -u?*) user=${1#-u} ;;
    --) shift; break ;;
    -*) ;;
    *) break ;;
  esac
  shift
done
[ $# -gt 0 ] || exit 0
[ "$user" = root ] && exec env "$@"
exec setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups env HOME="$(getent passwd "$user" | cut -d: -f6)" USER="$user" LOGNAME="$user" "$@"
`
