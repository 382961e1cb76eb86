default_install_hook_types: [pre-commit, prepare-commit-msg, commit-msg]
default_stages: [pre-commit]
repos:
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
  # From the development environment that `make lint` builds, so that both report the same.
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy and import-linter
        entry: make structure
        language: system
        types: [python]
        pass_filenames: false
