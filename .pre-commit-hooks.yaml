# Use both. Neither takes `files:`, since pre-commit would apply it to the message file's name.
- id: rfcgate
  name: RFC gate
  description: Refuses a change to protected paths unless it cites an approved RFC.
  entry: rfcgate check
  language: python
  stages: [commit-msg]
  always_run: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"
- id: rfcgate-early
  name: RFC gate (reverts, cherry-picks and --no-verify)
  description: The same check, for the commits that git makes without running commit-msg.
  entry: rfcgate check --early
  language: python
  stages: [prepare-commit-msg]
  always_run: true
  minimum_pre_commit_version: "3.2.0"
