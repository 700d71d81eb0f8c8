# The tools come from the project's environment, as in CI: pip install -e ".[dev]"
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: ruff check --fix --force-exclude, language: system, types: [python]}
      - {id: format, name: ruff format, entry: ruff format --force-exclude, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: mypy, language: system, types: [python], pass_filenames: false}
