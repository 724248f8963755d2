#!/bin/sh
# Usage: GITHUB_TOKEN=... run.sh OWNER/REPOSITORY TASK
set -eu
fountain apply -f "$(dirname "$0")/fountain.yml" >&2
fountain run contributor --repo "https://github.com/$1.git" --repo-secret GITHUB_TOKEN --terminate-when-done -p "$2"
