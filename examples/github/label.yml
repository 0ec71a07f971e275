# Gives each issue with the label `greenloop` a pull request. The nightly run answers reviews.
name: greenloop issues
on:
  issues: { types: [labeled] }
  schedule: [{ cron: "47 1 * * *" }]
permissions: { contents: write, issues: write, pull-requests: write }
jobs:
  greenloop:
    if: github.event_name == 'schedule' || github.event.label.name == 'greenloop'
    concurrency: greenloop-issues
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: OWNER/greenloop@main
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          issues: greenloop
          pr-each: true
          budget: 10
