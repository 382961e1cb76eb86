# Fails when a protected change has landed without authority, or a retro-RFC is overdue. Copy it
# to .github/workflows/ under this name, and set WAKEBUS_SOURCE as for rfcgate.yml.
#
# It is a file of its own because GitHub disables a quiet repository's scheduled workflow, with
# all its other triggers, and that must not stop the check on pull requests.
name: RFC audit

on:
  schedule:
    - cron: "23 */6 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: Install wakebus
        env:
          SOURCE: ${{ vars.WAKEBUS_SOURCE }}
        run: pip install "${SOURCE:?Set the repository variable WAKEBUS_SOURCE}"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: Audit
        env:
          RFCGATE_TRUST_ROOT: ${{ vars.RFCGATE_TRUST_ROOT }}
        run: rfcgate audit
