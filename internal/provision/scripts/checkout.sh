# Makes the present directory a clone at one commit, whether or not it is one
# already. Files that git does not track are kept.
set -eu
exec </dev/null
url=$1 ref=$2 commit=$3 secret=$4 site=$5 user=$6
export GIT_TERMINAL_PROMPT=0

if ! command -v git >/dev/null; then
  echo "This sandbox has no git. Add it to the environment's packages, or to its image."
  exit 127
fi

if [ ${#commit} = 64 ]; then git init -q --object-format=sha256; else git init -q; fi
git config remote.origin.url "$url"
git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
if [ -n "$secret" ]; then
  # Only the variable's name is stored. Whoever runs git later supplies its value.
  git config "credential.$site.username" "$user"
  git config "credential.$site.helper" \
    "!f() { test \"\$1\" != get || printf 'password=%s\\n' \"\$(printf %s \"\$$secret\" | tr -d '\\r\\n')\"; }; f"
fi

# A background process would make the layer uncacheable.
fetch() { git -c gc.auto=0 -c maintenance.auto=false fetch --force "$@"; }

branch=${ref#refs/heads/}
case $ref in
  refs/heads/*) fetch --depth 50 origin "$ref:refs/remotes/origin/$branch" ;;
  refs/*) fetch --depth 50 origin "$ref:$ref" ;;
  empty) exit 0 ;;
  # Not every server gives a commit by its name, and none by a short one.
  *) fetch --depth 50 origin "$commit" 2>/dev/null || fetch --tags origin ;;
esac
# The branch may have been rewritten since its commit was looked up.
git cat-file -e "$commit" 2>/dev/null || fetch --depth 50 origin "$commit"

if [ "$branch" = "$ref" ]; then
  git checkout -q --force --detach "$commit^{commit}"
else
  git checkout -q --force -B "$branch" "$commit"
  git config "branch.$branch.remote" origin
  git config "branch.$branch.merge" "$ref"
fi
git log -1 --format="$PWD is at %h: %s"
