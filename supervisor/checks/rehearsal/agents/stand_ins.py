"""Each engine's stand-in, by the engine's name."""

from wakebus.supervisor.checks.rehearsal.agents.agent import Agent
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.agents.codex import Codex
from wakebus.supervisor.checks.rehearsal.agents.opencode import Opencode
from wakebus.supervisor.checks.rehearsal.agents.reasonix import Reasonix
from wakebus.supervisor.checks.rehearsal.agents.zulu import Zulu

STAND_INS: dict[str, type[Agent]] = {
    "claude": Claude,
    "codex": Codex,
    "opencode": Opencode,
    "reasonix": Reasonix,
    "zulu": Zulu,
}
