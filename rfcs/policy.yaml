# The gate is not armed until both roles have a key. docs/gate.md has the commands.
format: 1
project: wakebus-c7b80c2e
protect:
- /listener/
- /wakebus/
- "!/wakebus/console/"
- "!/wakebus/demo/"
- /rfcgate/
- /hooks/
- /pyproject.toml
roles:
  lead-architect: []
  co-founder: []
