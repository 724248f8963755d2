# Usage: git.sh mark|diff|status DIRECTORY [BASE [STAGED]]
# For diff and status, the first line of output is the repository's root.
set -eu
exec </dev/null
fail() { echo "$2" >&2; exit "$1"; }
command -v git >/dev/null || fail 1 "This sandbox has no git. Add it to the environment's packages, or to its image."
export GIT_OPTIONAL_LOCKS=0 GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*'
start=refs/fountain/start action=$1 dir=${FOUNTAIN_ROOT:-}$2 base=${3:-} staged=${4:-}

[ -d "$dir" ] || fail 2 "$2 is not a directory."
cd "$dir"
if ! root=$(git rev-parse --show-toplevel 2>/dev/null); then
  found=$(find . -maxdepth 4 \( -name .git -print -prune \) -o \( -name '.?*' -o -name node_modules \) -prune 2>/dev/null | sed 's,/\.git$,,')
  [ -n "$found" ] || fail 1 "There is no git repository at or under $2. Name one with path."
  [ "$(echo "$found" | wc -l)" = 1 ] || fail 1 "There are several git repositories under $2. Name one with path: $(echo "$found" | sort | tr '\n' ' ')"
  root=$(cd "$found" && pwd -P)
fi
cd "$root"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Stages the whole working tree in a copy of the index.
stage_all() {
  index=$(git rev-parse --git-path index)
  [ ! -f "$index" ] || cp -p "$index" "$scratch/index"
  export GIT_INDEX_FILE="$scratch/index"
  # It fails on a repository inside this one that has no commit, and adds the rest.
  git add --all --ignore-errors 2>/dev/null || [ $? = 1 ]
}

# What the repository held before any agent touched it: as provisioned, as cloned, or nothing.
beginning() {
  git rev-parse -q --verify "$start" && return
  log=$(git rev-parse --git-path logs/HEAD)
  if [ -s "$log" ] && ! head -n 1 "$log" | grep -q '	commit (initial)'; then
    head -n 1 "$log" | cut -d ' ' -f 2
  elif [ -s "$log" ] || ! git rev-parse -q --verify HEAD; then
    git hash-object -t tree /dev/null
  fi
}

case $action in
  mark)
    stage_all
    git update-ref "$start" "$(git write-tree)"
    ;;
  status)
    echo "${root#"${FOUNTAIN_ROOT:-}"}"
    git status --porcelain=v1 --branch --untracked-files=all -z
    ;;
  diff)
    if [ -z "$base" ] && [ -z "$staged" ]; then base=$(beginning); fi
    [ -z "$base" ] || tree=$(git rev-parse -q --verify --end-of-options "$base^{tree}") || fail 1 "The repository has no ref $base."
    if [ -z "$staged" ]; then
      # New objects go to the scratch directory, so that looking changes nothing.
      mkdir "$scratch/objects"
      GIT_ALTERNATE_OBJECT_DIRECTORIES=$(cd "$(git rev-parse --git-path objects)" && pwd)
      export GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_OBJECT_DIRECTORY="$scratch/objects"
      stage_all
    fi
    echo "${root#"${FOUNTAIN_ROOT:-}"}"
    git -c diff.suppressBlankEmpty=false diff --cached --binary --unified=3 --find-renames --no-color --no-ext-diff --no-textconv \
      --no-relative --submodule=short --src-prefix=a/ --dst-prefix=b/ ${tree:+"$tree"} --
    ;;
esac
