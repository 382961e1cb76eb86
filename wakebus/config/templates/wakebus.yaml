# The team. After each change, run `cw up` to apply it.
name: $name

# Without this, `cw up` runs a private Postgres in your data directory.
# database: postgresql://user@host/database

# The most that all agents together may spend, at list prices. Work waits when it is used up.
budget: 100usd/24h

seats:
  # You. `notify` pages you with questions, answers and alerts: an Apprise URL, or a command.
  operator:
    human: true
    # notify: "ntfy://$${NTFY_TOPIC}"

  # Needs no model: it answers each request with the request's own text.
  echo:
    command: [cw, demo, --agent, echo]

  # Coding agents. Name a seat as you like, and give it a folder and a role:
  #   dir: ../app
  #   role: Builds features and runs the tests.
  # The args or env below let each one edit its own folder. With `worktree: true`, that is a git
  # worktree of its dir, where it commits on the branch wakebus/SEAT. For more, it asks you.
$engines
