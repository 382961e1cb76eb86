# Opens an issue when the wakebus supervisor stops publishing its beacon, as when its whole host
# is gone. Keep this file's name: the supervisor looks for it, to check in turn that it runs.
#
# Set the repository variable WAKEBUS_SOURCE to what pip should install, pinned to a version or
# a commit that you trust, such as git+https://github.com/OWNER/wakebus@COMMIT.
name: wakebus beacon

on:
  schedule:
    # Away from the full hour, when GitHub delays or drops the most runs. Each run is
    # billed as at least a minute, and a free plan has 2,000 a month for private repositories.
    - cron: "13 * * * *"
  workflow_dispatch:

permissions:
  issues: write

concurrency:
  group: wakebus-beacon

jobs:
  check:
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
      - name: Check the beacon
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: cw beacon check
