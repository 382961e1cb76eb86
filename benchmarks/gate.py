"""Times the RFC gate against its targets. Run: python -m benchmarks.gate"""

import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rfcgate.documents import layout, signatures
from rfcgate.documents.policy import DEFAULT_ROLES, Signer, parse_policy, render_policy
from rfcgate.documents.rfc import parse_rfc

ROUNDS = 21
RFCGATE = str(Path(sysconfig.get_path("scripts"), "rfcgate"))
Files = dict[str, bytes]


class History:
    """A gated repository in which half of the commits are protected and every tenth is a merge.

    The first 10,000 commits bring a new RFC in each 100.
    """

    def __init__(self, folder: Path, commits: int) -> None:
        self.folder = folder / str(commits)
        self.folder.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            # An installed package has its bytecode, as the libraries in the baseline do.
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }
        self.keys = {role: folder / role for role in DEFAULT_ROLES}
        for key in self.keys.values():
            if not key.exists():
                self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
        roles = {r: [Signer(r, Path(f"{k}.pub").read_text())] for r, k in self.keys.items()}
        self.policy = render_policy("benchmark", ["/core/"], roles).encode()
        self.latest_rfc = 0
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.run("git", "config", "user.name", "builder")
        self.run("git", "config", "user.email", "builder@example.com")
        self.run("git", "config", "gc.auto", "0")
        self.run("git", "fast-import", "--quiet", stdin=b"".join(self._stream(commits)))
        self.run("git", "reset", "--quiet", "--hard")

    def run(self, *command: str, stdin: bytes = b"") -> float:
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, capture_output=True
        )
        if done.returncode:
            raise SystemExit(f"{command} failed: {(done.stdout + done.stderr).decode()}")
        return time.perf_counter() - start

    def hook(self, path: str, message: str) -> float:
        """As in real work: each run finds a commit that the run before has not seen."""
        with (self.folder / path).open("a") as file:
            file.write("more\n")
        self.run("git", "add", path)
        seconds = self.run(RFCGATE, "check", "-m", message)
        self.run("git", "commit", "--quiet", "-m", message)
        return seconds

    def audit_megabytes(self) -> float:
        """The peak of the largest process, whether that is Python or one of its gits."""
        report = self.folder / ".git" / "peak"
        probe = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True); "
            "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss; "
            "open(sys.argv[1], 'w').write(str(peak))"
        )
        self.run(sys.executable, "-c", probe, str(report), RFCGATE, "audit")
        return int(report.read_text()) / (1e6 if sys.platform == "darwin" else 1e3)

    def _stream(self, commits: int) -> Iterator[bytes]:
        start = int(time.time()) - commits - 60
        files: Files = {}
        for n in range(1, commits + 1):
            parents, message = [n - 1], f"Change {n}\n\nRFC: {self.latest_rfc}"
            if n == 1:
                parents, files = [], {layout.POLICY: self.policy, **self._approved_rfc()}
            elif n % 100 == 1 and n < 10_000:
                files = self._approved_rfc()
            elif n % 10 == 0:
                parents, message = [n - 2, n - 1], f"Merge pull request #{n}"
            else:
                files = {f"{'core' if n % 2 else 'app'}/{n % 37}/{n % 11}.py": b"%d\n" % n}
                parents = [n - 2] if n % 10 == 9 else parents
            yield f"commit refs/heads/main\nmark :{n}\n".encode()
            yield f"committer builder <builder@example.com> {start + n} +0000\n".encode()
            yield _data(message.encode())
            yield from (
                f"{word} :{p}\n".encode()
                for word, p in zip(("from", "merge"), parents, strict=False)
            )
            yield from (
                f"M 644 inline {path}\n".encode() + _data(data) for path, data in files.items()
            )

    def _approved_rfc(self) -> Files:
        self.latest_rfc += 1
        path = f"rfcs/{self.latest_rfc:04}-design.md"
        fields = json.dumps({"title": path, "scope": ["/core/"], "expires": "2999-01-01"})
        files = {path: f"---\n{fields}\n---\n{'Words of design. ' * 200}\n".encode()}
        rfc, project = parse_rfc(path, files[path]), parse_policy(self.policy).project
        for role, key in self.keys.items():
            signed = signatures.sign(signatures.statement(project, rfc, role), key, agent=False)
            files[layout.signature_path(rfc.number, role)] = signed
        return files


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def medians(*timers: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Interleaved, so that a busy moment falls on all alike. The first round only warms up."""
    samples = [[timer() for timer in timers] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]


def report(name: str, value: float, target: float, detail: str) -> None:
    verdict = "ok" if value <= target else "MISSED"
    print(f"{name:<48} {value:7.2f}  target {target:<5g} {verdict:<7} {detail}", flush=True)


def compare(name: str, seconds: float, baseline: float) -> None:
    report(name, seconds / baseline, 1.5, f"{seconds * 1e3:.0f} ms against {baseline * 1e3:.0f}")


def time_hook(history: History) -> None:
    cold = history.run(RFCGATE, "check")
    baseline, protected, unrelated = medians(
        lambda: history.run(sys.executable, "-c", "import click, subprocess, yaml"),
        lambda: history.hook("core/new.py", f"Change\n\nRFC: {history.latest_rfc}"),
        lambda: history.hook("notes.txt", "Unrelated"),
    )
    size = f"{int(history.folder.name):,} commits"
    compare(f"hook / imports, approved change, {size}", protected, baseline)
    compare(f"hook / imports, unrelated change, {size}", unrelated, baseline)
    print(f"  (its first run, which fills the cache, took {cold:.2f} s)")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, medium, large = (History(Path(scratch), n) for n in (100, 10_000, 100_000))
        click_only, help_ = medians(
            lambda: small.run(sys.executable, "-c", "import click"),
            lambda: small.run(RFCGATE, "--help"),
        )
        compare("rfcgate --help / import click", help_, click_only)
        time_hook(small)
        at_medium, at_large = medians(
            lambda: medium.run(RFCGATE, "audit"), lambda: large.run(RFCGATE, "audit"), rounds=3
        )
        report("audit of 10,000 commits, seconds", at_medium, 5, "")
        report("audit of 10,000 commits, MB", medium.audit_megabytes(), 100, "")
        growth = at_large / at_medium / 10
        report("audit per commit, 100,000 / 10,000", growth, 1.25, f"{at_large:.1f} s")
        time_hook(large)


if __name__ == "__main__":
    main()
