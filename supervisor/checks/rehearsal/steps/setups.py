"""The buses beside the shared one. On each, the steps take turns."""

from wakebus.supervisor.checks.rehearsal.trial import Setup

# For what would hold up other steps' seats.
CROWDED = Setup(
    "crowded",
    {
        "max_sessions": 1,
        "nudge_again": "100ms",
        "remind_after": "1h",
        "wake_limit": "10/1h",
        "budget": ["10usd/1h", "1000000tokens/24h"],
        "send_limit": {"messages": 30},
    },
)
RELOADED = Setup("reloaded", {})
RESTARTED = Setup("restarted", {"board": "board"})
POOLED = Setup("pooled", {})
