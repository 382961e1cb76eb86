"""The embedded Postgres on a real, small file system that only this test's processes see."""

import subprocess

import pytest

from tests.harness.programs import require_program

SCRIPT = """
fill() { cat /dev/zero >> "$CW_HOME/filler" 2>/dev/null || true; }
mkdir "$CW_HOME" && mount -t tmpfs -o size=300m none "$CW_HOME"
trap 'rm -f "$CW_HOME/filler"; cw down >/dev/null' EXIT
cw up --no-monitor
token=$(cw token create bob)
for _ in 1 2 3; do
    head -c 600000 /dev/urandom | base64 | CW_TOKEN=$token cw handoff operator - --kind report
done
cw down

fill
cw db prune --flood bob
cw up --no-monitor
echo "left: $(cw inbox --json)"
cw down

fill
! cw up 2>&1
"""


def test_a_flood_can_be_deleted_on_a_full_disk_which_is_named_once_no_reserve_is_left(
    embedded_team,
):
    team = embedded_team
    in_own_mounts = [require_program("unshare"), "--map-root-user", "--mount"]
    probe = [*in_own_mounts, "mount", "-t", "tmpfs", "none", team.project]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this machine allows no private mounts")
    team.write(["bob"])
    script = team.start(*in_own_mounts, "bash", "-ec", SCRIPT)
    said, errors = script.communicate()
    assert script.returncode == 0, said + errors
    assert "Deleted 3 messages" in said
    assert "left: []" in said
    assert f"The disk that holds {team.home.postgres} is full." in said
