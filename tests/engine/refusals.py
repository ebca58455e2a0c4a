from contextlib import contextmanager

import pytest

import worldstore as ws


@contextmanager
def refused(code, kind=ws.Error, match=None):
    """The body must raise the error with this code."""
    with pytest.raises(kind, match=match) as caught:
        yield caught
    assert caught.value.code == code
