#!/bin/sh
# Usage: link.sh CONVERSATION
# Prints the address of index.html, with a token that reads the conversation for an hour.
set -eu
id=$(fountain conv show "$1" --json | jq -er .id)
token=$(fountain conv token "$id" --ttl 1h)
echo "file://$(cd "$(dirname "$0")" && pwd)/index.html#server=${FOUNTAIN_BASE_URL:-http://127.0.0.1:4000}&conversation=$id&token=$token"
