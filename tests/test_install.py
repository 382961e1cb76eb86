"""The package as users get it, run outside the checkout."""

import shutil
import subprocess

import psutil
import pytest

from tests.harness.installing import ROOT, SHIPPED, Environment, copy_source


def install(folder, source_kind, run):
    source, python = copy_source(folder / "source"), Environment(folder / "venv")
    if source_kind == "wheel":
        python.install(python.build_wheel(source))
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (["init"], ["add", "."], ["commit", "-m", "Release"]):
            run(*git, *step)
        python.install(f"git+{source.as_uri()}")
    return source, python.packages


@pytest.mark.parametrize("source_kind", ["wheel", pytest.param("git URL", marks=pytest.mark.slow)])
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
    steps += ["stopped at $1.20", "cw budget add 1usd", "make release", "1.2 is released"]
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
