"""A person's git repository, for seats to work on."""

import subprocess


class Repository:
    def __init__(self, folder, env, *, files=None):
        self.folder, self.env = folder, env
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "The Person")
        self.git("config", "user.email", "person@example.org")
        if files != {}:
            self.commit(files or {"README.md": "An app.\n"}, "Begin")

    def git(self, *arguments, at=None):
        done = subprocess.run(
            ["git", *map(str, arguments)],
            cwd=at or self.folder,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, subject="A change"):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", subject)
        return self.tip()

    def tip(self, branch="HEAD"):
        return self.git("rev-parse", branch)

    def message(self, commit):
        return self.git("log", "-1", "--format=%B", commit)

    def add_hook(self, name, script):
        hook = self.folder / ".git/hooks" / name
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)

    def persons_side(self):
        """All that a seat must leave alone."""
        files = [path for path in self.folder.rglob("*") if ".git" not in path.parts]
        files += [*self.folder.glob(".git/hooks/*"), *self.folder.glob(".git/info/exclude")]
        files += [self.folder / ".git" / name for name in ("config", "HEAD", "index")]
        branches = self.git("for-each-ref", "refs/heads").splitlines()
        theirs = [line for line in branches if "refs/heads/wakebus/" not in line]
        return theirs, {path: path.read_bytes() for path in files if path.is_file()}
