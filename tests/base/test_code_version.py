import shutil
import subprocess
import sys
from pathlib import Path

from wakebus.base.code_version import code_version

ROOT = Path(__file__).parents[2]


def test_the_digest_is_the_same_in_a_wheels_layout_and_follows_the_listener(tmp_path):
    for folder, place in {
        "wakebus": "",
        "listener": "listener",
        "supervisor": "supervisor",
    }.items():
        shutil.copytree(ROOT / folder, tmp_path / "wakebus" / place)

    def digest():
        code = "import wakebus.base.code_version as m; print(m.code_version()['digest'], m)"
        said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        assert str(tmp_path) in said
        return said.split()[0]

    assert digest() == code_version()["digest"]
    (tmp_path / "wakebus/listener/loop.py").write_text("")
    assert digest() != code_version()["digest"]
