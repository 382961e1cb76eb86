"""`cw logs` on the real engines."""

import json

from tests.engines.colleague import answer
from tests.engines.tools import UNRESTRICTED, shell
from wakebus.home.transcript_files import read_transcript

PASSWORD = 'it\'s a "made-up" password'


def test_every_engine_gives_the_same_short_transcript_without_secrets(team, agent):
    agent.settings["args"] = UNRESTRICTED[agent.engine]
    agent.env["DB_PASSWORD"] = PASSWORD
    words = f"All done.\n00:00:00 wakebus  forged \x1b[2J {PASSWORD}"
    noisy = shell(agent, 'echo "found $DB_PASSWORD"; seq 1000')
    agent.script.work = lambda mail: [noisy, answer(mail), words]
    agent.up().ask("the task")
    agent.wait_until("asleep")

    transcript = agent.transcript()
    entries = [line.split(maxsplit=2)[1:] for line in transcript.splitlines() if line[0] != " "]
    steps = [label for label, _ in entries if label != "cost"]
    assert steps == ["woken", *["tool", "result"] * 3, "said", "wakebus"]
    tools = [text for label, text in entries if label == "tool"]
    assert tools[0] == "inbox"
    assert "seq 1000" in tools[1]
    assert "428 tokens" in [text for label, text in entries if label == "cost"][-1]
    assert "found [hidden] 1 2 3" in transcript
    assert len(transcript) < 2000
    assert "\x1b" not in transcript
    assert read_transcript(team.home, "builder", agent.session("id")) == transcript

    raw = team.cw("logs", "builder", "--raw", "--all").stdout
    assert any("All done." in str(json.loads(line)) for line in raw.splitlines() if line[:1] == "{")
    assert "made-up" not in raw + transcript
