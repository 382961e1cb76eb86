import subprocess
from datetime import timedelta

from tests.harness.team import BIN
from tests.harness.terminal import on_terminal
from tests.listener.test_pooler import start_pgbouncer
from tests.supervisor.fake_github import REPO, FakeGitHub
from wakebus.console.doctor import of_database
from wakebus.console.doctor.findings import Setup
from wakebus.engines.diagnosis import billing_warnings
from wakebus.home.location import load_config


def faults(team, **options):
    """Each area's errors and warnings, all of which must come with a fix."""
    found = {}
    for finding in team.json("doctor", **options):
        if finding["level"] in ("error", "warning"):
            assert finding["fix"]
            found.setdefault(finding["area"], []).append((finding["message"], finding["fix"]))
    return found


def test_each_fault_of_the_bus_is_fixed_by_the_command_beside_it(team):
    team.up(["bob"])
    assert faults(team).keys() == {"supervisor", "alerts"}

    team.sql("ALTER TABLE wakebus.agent_org_handoff DISABLE TRIGGER agent_org_bus")
    team.kill_listener()
    found = faults(team, status=1)
    assert found["schema"] == [("the trigger agent_org_bus is disabled", "cw db migrate")]
    [(message, fix)] = found["listeners"]
    assert "exited uncleanly" in message
    team.cw(*fix.split()[1:], "--no-monitor")
    team.cw("db", "migrate")

    team.sql("""UPDATE wakebus.listener_run SET code = code || '{"digest": "0", "commit": null}'""")
    team.write(["bob", "eve"])
    found = faults(team)
    assert "schema" not in found
    assert "older than what is installed" in found["listeners"][0][0]
    assert "edited since it was applied" in found["config"][0][0]


def test_a_broken_file_or_a_database_that_is_away_is_a_finding(embedded_team):
    team = embedded_team
    assert faults(team, status=1)["config"][0][1] == "cw init"
    team.config.write_text("name: test\nseets: {}\n")
    assert "seets" in faults(team, status=1)["config"][0][0]

    team.write(
        {"bob": {"engine": "claude", "env": {"PATH": "/nowhere"}}, "eve": {"command": ["./no"]}}
    )
    found = faults(team, status=1)
    assert found["database"][0][1] == "cw up"
    assert "seats.eve.command" in found["config"][0][0]
    assert found["engines"][0][1].startswith("npm install")
    with on_terminal(team, "doctor") as screen:
        shown = screen.wait_for("npm install")
    assert "Checking: engines" in shown


def test_a_transaction_pooler_and_an_old_schema_are_found(team):
    team.write([], database=start_pgbouncer(team, "transaction"))
    team.sql("UPDATE wakebus.bus SET functions_digest = 'old'")
    found = faults(team, status=1)
    assert "listen_database" in found["pooler"][0][1]
    assert found["schema"] == [("it is outdated", "cw db migrate")]


def test_a_long_open_transaction_is_named_with_its_pid(team, monkeypatch):
    team.write([])
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    monkeypatch.setattr(of_database, "LONG_TRANSACTION", timedelta(0))
    with team.connection() as own, team.connection() as forgotten, forgotten.transaction():
        setup = Setup(*load_config(team.config), False, own)
        [finding] = setup.examine(of_database.transactions)
        assert f"pg_terminate_backend({forgotten.info.backend_pid})" in finding.fix


def test_billing_warnings_go_by_what_sessions_get_and_not_by_this_shell(team, monkeypatch):
    folder = team.folder / "bin"
    folder.mkdir()
    (folder / "claude").write_text("#!/bin/sh\necho 99.0.0\n")
    (folder / "claude").chmod(0o755)
    team.env["PATH"] += f":{folder}"
    key = {"ANTHROPIC_API_KEY": "sk-ant-made-up"}
    team.write({"bob": {"engine": "claude"}})
    team.cw("up", "--no-monitor", env=key)
    assert "ANTHROPIC_API_KEY is set" in faults(team)["engines"][0][0]
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    [warning] = billing_warnings(*load_config(team.config))
    assert warning.startswith("bob: ANTHROPIC_API_KEY is set")

    team.write({"bob": {"engine": "claude", "env": {"ANTHROPIC_API_KEY": ""}}})
    assert "engines" in faults(team)

    team.cw("down")
    team.up({"bob": {"engine": "claude"}})
    assert "engines" not in faults(team, env=key)


def test_a_warm_process_that_is_gone_is_a_warning(team):
    team.up({"bob": {"engine": "claude", "env": {"PATH": "/nowhere"}}})
    (team.home.path / "warm.pid").unlink()
    assert "warm process is not running" in faults(team, status=1)["engines"][0][0]


def test_github_access_and_the_gate_are_checked(team):
    team.write([], supervisor={"github": {"repo": REPO}})
    for argv in (["git", "init", "-q"], [BIN / "rfcgate", "init", "--protect", "/src/"]):
        subprocess.run(argv, cwd=team.project, env=team.env, check=True, capture_output=True)
    github = FakeGitHub()
    try:
        refused = faults(team, status=1, env=github.environ("ghp_madeUpAndWrong0000000000"))
        allowed = faults(team, status=1, env=github.environ())
    finally:
        github.close()
    assert "CW_GITHUB_TOKEN" in refused["alerts"][0][1]
    assert allowed["alerts"][0][1].endswith("cw workflows add beacon")
    assert {method for method, _ in github.requests} == {"GET"}
    assert any("not armed" in said and "rfcgate enroll" in fix for said, fix in allowed["gate"])
