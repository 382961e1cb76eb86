- repo: local
  hooks:
    - id: rfcgate
      name: RFC gate
      entry: sh -c 'exec "$(git config rfcgate.program || echo rfcgate)" check "$@"' -
      language: system
      stages: [commit-msg]
      always_run: true
      verbose: true
    - id: rfcgate-early
      name: RFC gate (reverts, cherry-picks and --no-verify)
      entry: sh -c 'exec "$(git config rfcgate.program || echo rfcgate)" check --early "$@"' -
      language: system
      stages: [prepare-commit-msg]
      always_run: true
