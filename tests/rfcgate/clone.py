"""A real git repository for a test to work in, with the gate's commands at hand."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from rfcgate.cli import main

PROJECT = Path(__file__).parents[2]
CORE = "listener/loop.py"
POLICY = "rfcs/policy.yaml"
CONFIG = ".pre-commit-config.yaml"
HOUR, DAY = 3600, 86400
NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


class Result(NamedTuple):
    status: int
    text: str


def dated(ago):
    when = f"@{int(time.time() - ago)} +0000"
    return {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}


def day(ago):
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() - ago))


def assert_refused(result, *phrases, status=1):
    assert result.status == status, result.text
    for phrase in phrases:
        assert phrase in result.text


def assert_passed(result, *phrases):
    assert_refused(result, *phrases, status=0)


class Clone:
    def __init__(self, path, keys):
        self.path = path
        self.keys = keys

    def copy(self, path):
        shutil.copytree(self.path, path, symlinks=True)
        return Clone(path, self.keys)

    def clone(self, path, *options):
        self.git("clone", "--quiet", *options, self.path.as_uri(), path)
        return Clone(path, self.keys)

    def run(self, *command, env=None):
        done = subprocess.run(
            command,
            cwd=self.path,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # No terminal, so nothing can ask for a passphrase.
            text=True,
            errors="replace",
            check=False,
        )
        return Result(done.returncode, done.stdout)

    def git(self, *args, env=None):
        """Set-up: skips the hooks, and must succeed."""
        result = self.run("git", *NO_HOOKS, *args, env=env)
        assert_passed(result)
        return result.text.strip()

    def gate(self, *args):
        with contextlib.chdir(self.path):
            done = CliRunner().invoke(main, [*map(str, args)], catch_exceptions=False)
        return Result(done.exit_code, done.output)

    def must(self, *args):
        result = self.gate(*args)
        assert_passed(result)
        return result.text.strip()

    def json(self, *args):
        return json.loads(self.gate(*args, "--json").text)

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def read(self, path):
        return (self.path / path).read_text()

    def write(self, path, content):
        file = self.path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def script(self, path, body):
        self.write(path, f"#!/bin/sh\n{body}\n")
        (self.path / path).chmod(0o755)

    def replace(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def edit(self, path=CORE):
        before = self.read(path) if (self.path / path).exists() else ""
        self.write(path, f"{before}line {len(before)}\n")

    def commit(self, message, ago=0):
        """Commit everything with the hooks skipped."""
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message, env=dated(ago))
        return self.head

    def change(self, message, path=CORE, ago=0):
        self.edit(path)
        return self.commit(message, ago)

    def hooked_commit(self, message, *options):
        """Commit everything as a user would, through whatever hooks are installed."""
        self.git("add", "--all")
        return self.run("git", "commit", "-m", message, *options)

    def hotfix(self, *args, name="founder"):
        return self.run("rfcgate", "hotfix", *args, "--key", self.keys / name)

    def follow(self, refusal, start, *more):
        """Run the first command that a refusal suggests and that starts like this."""
        line = next(text for text in refusal.text.splitlines() if text.strip().startswith(start))
        return self.run("sh", "-c", " ".join([line, *map(str, more)]))

    def check(self, message):
        self.git("add", "--all")
        return self.gate("check", "-m", message)

    def enroll(self, role, name, *options):
        return self.must(
            "enroll", role, "--name", name, "--key", self.keys / f"{name}.pub", *options
        )

    def arm(self):
        self.enroll("lead-architect", "architect")
        self.enroll("co-founder", "founder")

    def draft(self, *options):
        return int(Path(self.must("new", "A change", *options)).name[:4])

    def sign(self, number, *names):
        for name in names or ("architect", "founder"):
            self.must("approve", number, "--key", self.keys / name)
        return number

    def approved(self, *options):
        return self.sign(self.draft(*options))

    def rotate(self, ago=0):
        """Replace the founder's key, by the book."""
        self.must(
            "enroll",
            "co-founder",
            "--name",
            "founder",
            "--key",
            self.keys / "spare.pub",
            "--replace",
        )
        return self.commit(f"Rotate\n\nRFC: {self.approved('--policy')}", ago)

    def serve(self, path):
        """Make a bare copy that runs the gate's pre-receive hook, as `origin`."""
        server = self.clone(path, "--bare")
        (path / "hooks").mkdir(exist_ok=True)
        shutil.copy(PROJECT / "hooks/pre-receive", path / "hooks")
        self.git("remote", "add", "origin", path)
        self.git("fetch", "--quiet", "origin")
        return server

    def push(self, *refs):
        return self.run("git", "push", "origin", *(refs or ["HEAD:refs/heads/main"]))
