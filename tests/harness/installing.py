"""Real installs of wakebus, which borrow the dependencies, but not wakebus, from this one."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHIPPED = ("wakebus", "listener", "supervisor", "rfcgate", "hooks")
_OUR_LIBRARIES = sysconfig.get_path("purelib")
_OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def copy_source(source):
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    return source


class Environment:
    def __init__(self, folder, python=sys.executable, libraries=_OUR_LIBRARIES):
        self.folder, self.bin = folder, folder / "bin"
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        [self.packages] = (folder / "lib").glob("*/site-packages")
        (self.packages / "borrowed.pth").write_text(str(libraries))

    def pip(self, *arguments):
        done = subprocess.run(
            [self.bin / "python", "-m", "pip", *arguments],
            cwd=self.folder,
            env={"PATH": "/usr/bin:/bin", "HOME": str(self.folder)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def build_wheel(self, source):
        self.pip("wheel", *_OFFLINE, "--wheel-dir", source / "dist", source)
        [wheel] = (source / "dist").glob("*.whl")
        return wheel

    def install(self, requirement):
        self.pip("install", *_OFFLINE, "--ignore-installed", requirement)
