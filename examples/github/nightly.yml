# Works through the task list every night, and answers the reviews on its pull request.
name: greenloop nightly
on:
  schedule: [{ cron: "17 1 * * *" }]
  workflow_dispatch:
concurrency: greenloop
permissions: { contents: write, issues: write, pull-requests: write }
jobs:
  greenloop:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: OWNER/greenloop@main
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          budget: 10
