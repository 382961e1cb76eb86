"""Running one of our modules as a program."""

import sys


def python_module(name: str, *arguments: str) -> list[str]:
    # -P keeps files in the working folder from standing in for our modules.
    return [sys.executable, "-P", "-m", name, *arguments]
