# The sandbox holds only a placeholder for GITHUB_TOKEN. The broker adds the real one to requests for GitHub.
apiVersion: fountain/v1
kind: Environment
metadata:
  name: github
spec:
  secrets:
    GITHUB_TOKEN: ${GITHUB_TOKEN}
  networking_type: limited
  networking_config:
    allowed_hosts: [github.com, api.github.com]
  # It needs curl and jq. If the server's host lacks them, add: packages: {apt: [curl, jq]}
  setup_script: |
    set -e
    mkdir -p /usr/local/bin
    cat > /usr/local/bin/open-pull-request <<'END'
    #!/bin/sh
    # Usage: open-pull-request BRANCH TITLE BODY
    set -eu
    base=$(git branch --show-current)
    repository=$(git remote get-url origin | sed 's,^https://github.com/,,; s,\.git$,,')
    git checkout --quiet -b "$1"
    git add --all
    git commit --quiet --message "$2"
    git push --quiet origin "$1"
    answer=$(jq -n --arg head "$1" --arg base "$base" --arg title "$2" --arg body "$3" '$ARGS.named' |
      curl -fsS --oauth2-bearer "$GITHUB_TOKEN" --json @- "https://api.github.com/repos/$repository/pulls")
    printf '%s' "$answer" | jq -r .html_url
    END
    chmod +x /usr/local/bin/open-pull-request
---
apiVersion: fountain/v1
kind: Agent
metadata:
  name: contributor
spec:
  runtime: claude
  model: anthropic/claude-sonnet-4-6
  environment: github
  system: |
    Make the change that is asked for, and leave it uncommitted. Then run
    `open-pull-request BRANCH TITLE BODY` once, and reply with the address that it prints.
