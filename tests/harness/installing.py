"""Real installs of wakebus, which borrow the dependencies, but not wakebus, from this one."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHIPPED = ("wakebus", "listener", "supervisor", "rfcgate", "hooks")
_OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def copy_source(source):
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    return source


class Environment:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        [self.packages] = (folder / "lib").glob("*/site-packages")
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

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
        """Removes the files of an earlier install first, as an upgrade does."""
        if (self.packages / "wakebus").exists():
            self.pip("uninstall", "--yes", "wakebus")
        self.pip("install", *_OFFLINE, "--ignore-installed", requirement)
