# Judges each pull request. Copy it to .github/workflows/ under this name, which the gate
# protects, and make the `rfcgate` check required, with a merge queue or with branches up to date.
#
# A public repository blocks pull_request_target by default, so the check would never run. An
# admin allows that event, and merge_group, under Settings, Policies.
#
# Set the repository variable WAKEBUS_SOURCE to what pip should install, pinned to a version or
# a commit that you trust, such as git+https://github.com/OWNER/wakebus@COMMIT.
name: RFC gate

on:
  # This trigger runs the default branch's copy of the file, so a pull request cannot rewrite its
  # own check. The proposed commits are only read: never check them out, install or run them.
  pull_request_target:
    # An edit can change the target branch, or the text that a squash would keep.
    types: [opened, reopened, synchronize, edited]
  # This runs the queue's copy of the file, which has passed the check above.
  merge_group:

permissions:
  contents: read
  pull-requests: read

jobs:
  rfcgate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      NUMBER: ${{ github.event.pull_request.number }}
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
      - name: Verify what the merge queue would land
        if: github.event_name == 'merge_group'
        env:
          BASE: ${{ github.event.merge_group.base_sha }}
          PROPOSED: ${{ github.event.merge_group.head_sha }}
          RFCGATE_TRUST_ROOT: ${{ vars.RFCGATE_TRUST_ROOT }}
        run: rfcgate verify "$BASE..$PROPOSED"
      # If the token may not read them, the event gives the text, and every setting is tried.
      - name: Read the squash settings
        if: github.event_name == 'pull_request_target'
        env:
          GH_TOKEN: ${{ github.token }}
          QUERY: |
            query($owner: String!, $name: String!, $number: Int!) {
              repository(owner: $owner, name: $name) {
                squashMergeAllowed
                squashMergeCommitTitle
                squashMergeCommitMessage
                pullRequest(number: $number) { title body }
              }
            }
        run: >-
          gh api graphql -f query="$QUERY" -F number="$NUMBER"
          -f owner="${GITHUB_REPOSITORY%/*}" -f name="${GITHUB_REPOSITORY#*/}"
          --jq .data.repository > "$RUNNER_TEMP/pull-request.json"
          || jq '{pullRequest: (.pull_request | {title, body})}' "$GITHUB_EVENT_PATH"
          > "$RUNNER_TEMP/pull-request.json"
      - name: Verify the pull request
        if: github.event_name == 'pull_request_target'
        env:
          TARGET: ${{ github.event.pull_request.base.ref }}
          PROPOSED: ${{ github.event.pull_request.head.sha }}
          RFCGATE_SQUASH_MESSAGE: ${{ vars.RFCGATE_SQUASH_MESSAGE }}
          RFCGATE_TRUST_ROOT: ${{ vars.RFCGATE_TRUST_ROOT }}
        run: |
          git fetch --no-tags origin "refs/pull/$NUMBER/head"
          rfcgate verify "refs/remotes/origin/$TARGET..$PROPOSED" --pull-request "$RUNNER_TEMP/pull-request.json"
