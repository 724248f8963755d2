# A GitHub Actions workflow. It expects the fountain command on the runner's PATH.
name: Propose a fix
on: workflow_dispatch
permissions:
  contents: read
jobs:
  fix:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: ci/fix.sh fixer 'make test'
        env:
          FOUNTAIN_BASE_URL: ${{ vars.FOUNTAIN_BASE_URL }}
          FOUNTAIN_API_KEY: ${{ secrets.FOUNTAIN_API_KEY }}
      - uses: actions/upload-artifact@v4
        with: {name: fix, path: fix.patch, if-no-files-found: ignore}
