"""What the manual's commands need in order to run, or why they cannot.

test_blocks.py runs each page's steps in order, on a bus of its own that is up with SEATS. A step
that needs nothing more needs no entry here. Otherwise, add a line under its page: the step's first
words, and either a Run or the reason why it cannot run. The longest match counts.
"""

from dataclasses import dataclass, field

_ECHO = {"command": ["cw", "demo", "--agent", "echo"]}
SEATS = dict.fromkeys(("lead", "builder", "reviewer", "tester"), _ECHO) | {
    "operator": {"human": True, "notify": ["true"]},
    "ceo": {"human": True},
}


@dataclass
class Run:
    before: str = ""  # a shell script to run first
    after: str = ""  # one to run next, as a check or as the page's prose asks
    prefix: str = ""  # code to put in front of the step
    swap: dict[str, str] = field(default_factory=dict)  # replaces text; $(…) runs a command
    status: int = 0
    same_output: bool = False  # it prints what the page shows, numbers aside
    interrupt: str = ""  # it runs until Ctrl-C, which comes after a first line that starts so
    without_bus: bool = False  # for the whole page


def id_of(command):
    return f"$({command} --json | jq .id)"


def as_seat(seat):
    return f"export CW_TOKEN=$(cw token create {seat} 2>/dev/null)\n"


_AS_SHOWN = Run(same_output=True)
_QUICKSTART = "test_docs.py runs the quickstart, in an empty folder and on the embedded Postgres"

EVERY_PAGE = {
    "cw service install": "it would change this machine's services; tests/host uses a stand-in",
    "cw service uninstall": "as `cw service install`",
    "cw connect": "it starts an engine on a terminal; tests/engines does that with each engine",
    "cw dashboard": Run(swap={"dashboard": "dashboard --port 0"}, interrupt="http://127.0.0.1:"),
    "gh ": "it needs a GitHub account",
    "ssh ": "it needs another machine",
    "loginctl ": "it would change this machine's settings",
}

# In the gate's page, one person holds both roles' keys, whose passphrase `ssh-keygen` asks for.
_ASKPASS = "export SSH_ASKPASS=$HOME/askpass SSH_ASKPASS_REQUIRE=force\n"
_REPOSITORY = """
printf '#!/bin/sh\\necho a made-up passphrase\\n' > ~/askpass; chmod +x ~/askpass
git init -q -b main; mkdir listener; echo start > listener/loop.py; git add .; git commit -qm Start
"""
_EDIT = "echo more >> listener/loop.py"


def _approve(number):
    sign = f"rfcgate approve {number} --push"
    return Run(
        prefix=_ASKPASS,
        swap={sign: f"{sign} --key ~/.ssh/rfcgate_architect"},
        after=f"{_ASKPASS}{sign} --key ~/.ssh/rfcgate_founder",
    )


# Swapped in last, since a token may hold the text of another swap.
_CEO = {":token": "'$(cw token create ceo 2>/dev/null)'"}

PAGE_RULES = {
    "README.md": {
        "make ": "it builds a virtual environment; tests/test_install.py runs the demo",
        "pipx ": "it would install into this machine; tests/test_install.py installs the wheel",
        "cw ": _QUICKSTART,
    },
    "board.md": {
        "cw board watch": Run(prefix=as_seat("tester"), same_output=True),
        "cw board set": Run(prefix=as_seat("builder"), same_output=True),
    },
    "first-team.md": dict.fromkeys(("cw ", "git "), "test_first_team.py types these, with engines"),
    "gate.md": {
        "rfcgate init": Run(before=_REPOSITORY, without_bus=True),
        "rfcgate enroll": Run(prefix=_ASKPASS),
        'rfcgate new "Batch': Run(before="mv $(rfcgate new Six --scope /x) rfcs/0006-six.md"),
        "rfcgate approve 7": _approve(7),
        "git commit -a": Run(before=_EDIT),
        "rfcgate close": Run(after="git add rfcs; git commit -m 'Close RFC 7'"),
        "rfcgate log": Run(before="git update-ref refs/remotes/origin/main HEAD"),
        'rfcgate new "Why': Run(swap={"1a2b3c4d": "$(git rev-parse --short HEAD)"}),
        "rfcgate enroll co-founder --name founder --key": Run(before="ssh-keygen -qN '' -f new"),
        "rfcgate approve 9": _approve(9),
    },
    "gate-reference.md": {
        "from rfcgate.api": Run(
            before=f"{_REPOSITORY} rfcgate init --protect /x; git add .; git commit -m Gate",
            swap={"path/to/clone": ".", "origin/main": "main"},
            without_bus=True,
        ),
    },
    "guarantees.md": {
        ".venv/bin/python -m tests.faults.run": "it takes hours; tests/faults runs a short one",
    },
    "guards.md": {
        "cw handoff lead": "it needs two seats that wait for each other, as in test_deadlock.py",
    },
    "hosts.md": {
        "cw move": Run(swap={"build-box": "build-box --new-host"}),
        "cw db restore": Run(before="cw down", swap={"acme.zip": "acme.zip --replace"}),
    },
    "interfaces.md": {
        "with psycopg": Run(
            before='psql "$(cw db url)" -c "CREATE TABLE orders (id int, state text)"',
            prefix="import psycopg, wakebus\n"
            "bus = wakebus.Bus.connect()\nurl, order = bus.caller.url, 1\n",
            swap={"shipper": "builder"},
        ),
        "SELECT": Run(swap=_CEO),
        "SELECT * FROM wakebus.reply": Run(swap={"12": id_of("cw handoff ceo hi")} | _CEO),
        "SELECT * FROM wakebus.show": Run(swap={"12": id_of("cw handoff ceo hi")} | _CEO),
        "SELECT wakebus.cancel": Run(swap={"12": id_of("cw --as ceo handoff operator hi")} | _CEO),
    },
    "jobs.md": {"cw enqueue": _AS_SHOWN, "cw work": _AS_SHOWN},
    "operating.md": {
        "cw show": Run(swap={"197": id_of("cw handoff builder hi")}),
    },
    "services.md": {
        "cw workflows add": Run(before="git init -q"),
    },
    "supervising.md": {
        "*/5": Run(swap={"*/5 * * * * cd /srv/acme": "cd ."}),
    },
    "waking.md": {
        "cw handoff": _AS_SHOWN,
        "#!/bin/sh": Run(
            before="printf 'test:\\n\\t@echo passed\\n' > Makefile; cw handoff ceo 'Test it'",
            prefix=as_seat("ceo"),
            after="cw inbox | grep passed",
        ),
    },
}
