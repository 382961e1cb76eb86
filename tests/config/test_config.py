from datetime import timedelta

import pytest

from wakebus import BadUsage
from wakebus.config.reading import SIZE_LIMIT, read_config

CLEAN = """\
name: acme
remind_after: 90s
wake_limit: [5/1m, 50/1h]
seats:
  ceo: {human: true, notify: [./page-me.sh]}
  tester:
    command: [sleep, 010, no, "a b"]
    role: Tests the café's menu
    env: {PORT: 8080}
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "wakebus.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_config(path)

    return read


def test_values_stay_as_they_were_typed(read):
    config = read(CLEAN)
    assert config.remind_after == timedelta(seconds=90)
    assert [limit.count for limit in config.wake_limit] == [5, 50]
    assert config.seats["tester"].command == ("sleep", "010", "no", "a b")
    assert config.seats["tester"].env == {"PORT": "8080"}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "  \n\n"),
        "---\n" + CLEAN + "...\n",
        CLEAN.replace("true", "Yes").replace("[./page-me.sh]", "./page-me.sh"),
        CLEAN.replace("90s", "90 s") + "supervisor:\nboard:\n",
    ],
)
def test_it_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(CLEAN)


def test_seats_can_share_settings(read):
    config = read("name: a\nseats:\n  x: &x {command: [run], role: one}\n  y: {<<: *x, role: two}")
    assert (config.seats["y"].command, config.seats["y"].role) == (("run",), "two")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("remind_after", "remind_afer", "line 2: 'remind_afer' is not a setting. .* remind_after"),
        ("    role", "    rol", "line 8: seats.tester: 'rol' is not a setting. Did you mean role"),
        ("  tester", "  ceo", "line 6: seats: ceo is also on line 5"),
        ("90s", "90", "remind_after: '90' is not a duration. Write it like"),
        ("90s", "0s", "remind_after must be more than 0"),
        ("5/1m", "5", "wake_limit: '5' is not a wake limit"),
        ("human: true", "human: maybe", "seats.ceo.human: write true or false"),
        ("human: true", "human: true, worktree: true", "worktree is for agents"),
        ("human: true", "human: true, takes_turns: no", "takes_turns is for a seat with `engine`"),
        ("    role", "    setup: [make]\n    role", "setup is for a seat with `worktree: true`"),
        ("    role", "    worktree: yes\n    base: a..b\n    role", "'a..b' is not a branch's"),
        ("  tester:", "  tester.lock:\n    worktree: yes", "no branch wakebus/tester.lock"),
        ("human: true", "engine: claude", "notify is for a seat with `human`"),
        ("human: true, notify: [./page-me.sh]", "engine: claud", "Did you mean claude"),
        ("human: true, notify: [./page-me.sh]", "", "seats.ceo: a seat needs exactly one of"),
        ("[./page-me.sh]", "page me", "seats.ceo.notify: write a list"),
        ("name: acme\n", "", "name is missing"),
        *(
            ("name: acme\n", f"name: acme\n{setting}\n", message)
            for setting, message in {
                "budget: 100usd": "line 2: budget: '100usd' is not a budget",
                "budget: 100/24h": "budget: '100' is not an amount",
                "budget: [5usd/day]": "budget: 'day' is not a duration",
                "budget: 0usd/1h": "budget: '0usd' must be more than 0",
                "budget: 5usd/0s": "budget: the window",
                "budget: 5usd/1h, 9usd/24h": "budget: write a list",
                "max_turn: 0s": "max_turn must be more than 0",
                "prices: {m: {input: -1, output: 2}}": "prices.m.input: write a number",
                "prices: {m: {input: 1}}": "prices.m: output is missing",
                "send_limit: {bytes: 5}": "send_limit.bytes: '5' is not a size",
            }.items()
        ),
        ("acme", "../up", "cannot be the bus's name"),
        ("  tester", "  CEO", "differ only in case"),
        ("    role", "\trole", "line 8: not valid YAML.*not tabs"),
        ("PORT", "CW_TOKEN", "env: 'CW_TOKEN' cannot be set"),
        (CLEAN, "# nothing", "is empty"),
    ],
)
def test_a_mistake_names_the_setting_and_the_mend(read, old, new, message):
    with pytest.raises(BadUsage, match=message):
        read(CLEAN.replace(old, new))


def test_other_encodings_and_huge_files_are_refused_by_name(read):
    with pytest.raises(BadUsage, match="Save it as UTF-8"):
        read(CLEAN.encode("cp1252"))
    with pytest.raises(BadUsage, match="4 MiB"):
        read(CLEAN + "#" * SIZE_LIMIT)


def test_an_error_does_not_quote_a_password(read):
    with pytest.raises(BadUsage) as error:
        read("name: a\ndatabase: postgresql://me:hunter2@db/x: y\n")
    assert "hunter2" not in str(error.value)
