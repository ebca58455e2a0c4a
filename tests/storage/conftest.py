import logging

import pytest


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def quiet_log():
    """Thousands of expected failures would each format a traceback."""
    logging.disable(logging.ERROR)
    yield
    logging.disable(logging.NOTSET)
