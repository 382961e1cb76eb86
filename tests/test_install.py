"""The package as users get it, run outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
SHIPPED = ("wakebus", "listener", "supervisor", "rfcgate", "hooks")


def install(folder, source_kind, run):
    """Into a new environment that borrows the dependencies, but not wakebus, from this one."""
    source = folder / "source"
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    [packages] = (folder / "venv" / "lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = (folder / "venv" / "bin" / "python", "-m", "pip")
    offline = ("--no-deps", "--no-index", "--no-build-isolation")

    if source_kind == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", folder, source)
        [requirement] = folder.glob("*.whl")
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (["init"], ["add", "."], ["commit", "-m", "Release"]):
            run(*git, *step)
        requirement = f"git+{source.as_uri()}"
    run(*pip, "install", *offline, "--ignore-installed", requirement)
    return source, packages


@pytest.mark.parametrize("source_kind", ["wheel", "git URL"])
def test_the_demo_works_when_installed_from_a(short_tmp, source_kind):
    (scratch := short_tmp / "scratch").mkdir()
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(short_tmp), "TMPDIR": str(scratch)}

    def run(*argv):
        done = subprocess.run(argv, cwd=scratch, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    source, packages = install(short_tmp, source_kind, run)
    for name in SHIPPED:
        installed = (
            packages / name if name in ("wakebus", "rfcgate") else packages / "wakebus" / name
        )
        for path in (ROOT / name).rglob("*"):
            assert (
                "__pycache__" in path.parts or (installed / path.relative_to(ROOT / name)).exists()
            )
    shutil.rmtree(source)

    timeline = run(short_tmp / "venv" / "bin" / "cw", "demo")
    steps = ["boots lead", "boots worker", "worker sends answer", "lead sends answer"]
    places = [timeline.index(step) for step in steps]
    assert places == sorted(places)
    assert timeline.count("boots lead") == 2
    assert list(scratch.iterdir()) == []
    ours = [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(short_tmp) in " ".join(process.info["cmdline"] or [])
    ]
    assert psutil.wait_procs(ours, 10)[1] == []
