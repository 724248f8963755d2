# Copies the skills of one repository into the present directory. A skill is a folder with a SKILL.md.
set -eu
exec </dev/null
url=$1 folder=$2 ref=$3 wanted=$4 into=$PWD
export GIT_TERMINAL_PROMPT=0

if ! command -v git >/dev/null; then
  echo "This sandbox has no git. Add it to the environment's packages, or to its image."
  exit 127
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
clone=$scratch/clone/$(basename "$url" .git)
git init -q "$clone"
if ! git -C "$clone" fetch -q --depth 1 "$url" "$ref"; then
  echo "Check its source and ref. A private repository needs the secret GITHUB_TOKEN."
  exit 1
fi
git -C "$clone" checkout -q --detach FETCH_HEAD
rm -rf "$clone/.git"
find "$clone${folder:+/$folder}" -name node_modules -prune -o -name SKILL.md -print 2>/dev/null | sort >"$scratch/found"

installed=
while IFS= read -r file; do
  dir=${file%/*}
  name=$(tr -d '\r"'\' <"$file" | sed -n '2,/^---/s/^name: *//p' | sed 's/ *$//; q')
  case $wanted in "" | "$name" | "${dir##*/}") ;; *) continue ;; esac
  case $name in "" | .* | */*) name=${dir##*/} ;; esac
  rm -rf "${into:?}/$name"
  # A link may point to a file that several skills share, elsewhere in the repository.
  cp -RL "$dir" "$into/$name"
  echo "Installed the skill $name."
  installed=yes
done <"$scratch/found"

if [ -z "$installed" ]; then
  echo "It has no SKILL.md${wanted:+ for $wanted}."
  exit 1
fi
