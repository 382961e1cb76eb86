"""Every stated limit refuses what is just past it, with little memory to do it in."""

import pytest

MIB = 1 << 20
CAPPED = "ulimit -v 400000; "


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"yes | head -c {MIB + 1} | cw handoff operator -", "1 MiB"),
        ("yes | cw handoff operator -", "1 MiB"),
        ("yes | cw announce -", "1 MiB"),
        ("yes | cw reply 1 -", "1 MiB"),
        ("yes | cw enqueue renders -", "1 MiB"),
        (f"yes | head -c {MIB + 1} | cw board set plan -", "1 MiB"),
        ("cw board set plan - < /dev/zero", "1 MiB"),
        ("cw inbox --limit 1001", "1000"),
        ("cw handoff operator - <&-", "empty"),
        (f"cw handoff operator hi --key {'k' * 201}", "200"),
        (f"cw handoff {'x' * 100000} hi", "no seat named"),
        (f"printf 'name: a\\nseats: {{{'x' * 65}: {{human: true}}}}' > wakebus.yaml; cw up", "64"),
        ("CW_CONFIG=/dev/zero cw up", "4 MiB"),
    ],
    ids=lambda value: value[:40],
)
def test_just_past_a_limit(team, command, cause):
    team.write(["bob"])
    refused = team.start("sh", "-c", CAPPED + command)
    error = refused.communicate(timeout=60)[1]
    assert refused.returncode in (1, 2)
    assert cause in error
    assert len(error) < 500
    assert team.sql("SELECT count(*) FROM wakebus.agent_org_handoff") == [(0,)]


def test_a_deep_inbox_of_large_mail_is_read_page_by_page(team):
    team.write(["bob"])
    for _ in range(40):
        team.bus.handoff("operator", "x" * MIB, kind="report")
    reader = team.start("sh", "-c", CAPPED + "cw inbox --json | wc -c")
    size, error = reader.communicate(timeout=60)
    assert 16 * MIB < int(size) < 17 * MIB
    assert "There is more" in error
