"""Programs that some tests need, and that pip does not install."""

import os
import shutil

import pytest


def lacking(reason):
    """The test is skipped, except in CI, where a skip would hide that nothing ran."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(name):
    """The program's path."""
    path = shutil.which(name)
    if path is None:
        lacking(f"{name} is not on the PATH")
    return path
