# Installs the apt packages that are its arguments.
set -eu
exec </dev/null
export DEBIAN_FRONTEND=noninteractive LANG=C.UTF-8

if ! command -v apt-get >/dev/null; then
  echo "This sandbox's system has no apt. Give the environment an image that has, such as debian:12."
  exit 127
fi

if [ -n "${FOUNTAIN_APT_SOURCES:-}" ]; then
  rm -f /etc/apt/sources.list.d/*
  printf '%s\n' "$FOUNTAIN_APT_SOURCES" >/etc/apt/sources.list
fi
printf 'Acquire::https::CaInfo "%s";\n' "$SSL_CERT_FILE" >/etc/apt/apt.conf.d/01fountain-ca

# No service starts now: start_script does that, in each sandbox.
rm -f /usr/sbin/policy-rc.d
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

# Where root is the only user, a package that needs its own may install half of
# itself and report success. Its attempt to switch user is caught here.
switched=/run/fountain/switched-user
if [ "$(awk '{ ids += $3 } END { print ids }' /proc/self/uid_map)" = 1 ]; then
  mkdir -p $switched.bin
  for name in su runuser; do
    printf '#!/bin/sh\necho "$DPKG_MAINTSCRIPT_PACKAGE" >%s\nexit 1\n' $switched >$switched.bin/$name
    chmod +x $switched.bin/$name
  done
  PATH=$switched.bin:$PATH
fi

apt-get update -q || echo "Going on with the package lists that could be fetched."
plan=$(apt-get install --simulate -qq -- "$@")

# The host's packages are here without what they set up on the host: users,
# settings, a database. Those that the wanted packages stand on are set up again.
set_up_host_packages() {
  wanted=$(printf '%s\n' "$@" | sed 's/[=/].*//'; echo "$plan" | awk '$1 == "Inst" { print $2 }')
  # shellcheck disable=SC2086 # one name a word
  needed=$(apt-cache depends --recurse --installed --important $wanted | grep '^[a-z0-9]' | tr '\n' ' ') || return 0
  status=/var/lib/dpkg/status
  cp $status $status.host
  awk -v needed=" $needed" 'BEGIN { RS = ""; ORS = "\n\n" }
    index(needed, " " $2 " ") && !/\nEssential: yes|\nPriority: (required|important|standard)/ &&
    !/\nSection: ([a-z-]+\/)?(libs|libdevel|devel|doc|fonts|interpreters|java|localization|perl|python)\n/ {
      sub(/\nStatus: install ok installed/, "\nStatus: install ok unpacked")
    }
    { print }' $status.host >$status
  dpkg --configure --pending --force-confold || cp $status.host $status
  rm $status.host
}

# Without root on the host, its files can be replaced but not linked to, which
# dpkg does before an upgrade.
own_upgraded_files() {
  echo "$plan" | awk '$1 == "Inst" && $3 ~ /^\[/ { print $2 }' | xargs -r dpkg --listfiles | while read -r file; do
    if [ -f "$file" ] && [ ! -L "$file" ] && [ ! -O "$file" ]; then
      cp --preserve=mode,timestamps "$file" "$file.own" && mv -f "$file.own" "$file"
    fi
  done
}

if [ -e /var/lib/dpkg/from-host ]; then
  set_up_host_packages "$@"
  [ -O /usr/bin/dpkg ] || own_upgraded_files
fi
apt-get install -y -q -o DPkg::Path="$PATH" -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold -- "$@"
if [ -e $switched ]; then
  echo "The package $(cat $switched) needs a user of its own."
  exit 1
fi
apt-get clean
rm /usr/sbin/policy-rc.d
