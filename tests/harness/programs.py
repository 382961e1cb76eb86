import os
import shutil

import pytest


def require_program(name, *folders):
    """A missing program skips a test on a laptop, and fails it in CI."""
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    if not (found := shutil.which(name, path=path)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found
