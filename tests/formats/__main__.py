"""`python -m tests.formats` writes this version's fixture, if it is missing.

A fixture is never written again, and what it holds never changes: every later release must open it.
"""

import tarfile
import tempfile
from pathlib import Path

from tests.formats import annex, branches, museum
from worldstore.storage.envelope import FORMAT_VERSION


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


with tempfile.TemporaryDirectory() as scratch:
    museum.fill(Path(scratch))
    annex.fill(Path(scratch))
    branches.fill(Path(scratch))
    with tarfile.open(Path(__file__).with_name(f"version-{FORMAT_VERSION}.tar.xz"), "x:xz") as archive:
        for name in ("data", "annex", "shipped", "export", "office", "wings"):
            archive.add(Path(scratch, name), name, filter=anonymous)
