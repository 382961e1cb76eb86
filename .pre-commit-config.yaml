# Linters only. The RFC gate has hooks of its own: rfcgate install
repos:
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
