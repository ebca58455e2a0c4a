"""Programs that some tests need, and that pip does not install."""

import os
import shutil

import pytest


def require(name):
    """The program's path. Without it the test is skipped, except in CI, where a skip would hide that nothing ran."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    return path
