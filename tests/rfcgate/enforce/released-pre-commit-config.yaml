# rfcgate: begin
default_install_hook_types: [pre-commit, prepare-commit-msg, commit-msg]
default_stages: [pre-commit, pre-merge-commit, pre-push, manual]
# rfcgate: end
repos:
# rfcgate: begin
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
# rfcgate: end
