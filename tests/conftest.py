"""Settings that every test shares."""

import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# Arrow's S3 client would otherwise ask the machine's metadata service, and not only the server that a test started.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The realm would otherwise send a developer's own model requests, at their expense.
os.environ.pop("REALM_CHAT_URL", None)
# numpy starts a thread for each core, which spins for a while in every process that a test starts.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, and so would each process that a test starts and then interrupts.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# The same examples on every run and machine, so that a failure in CI can be repeated.
settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
# HYPOTHESIS_PROFILE=long searches for new faults.
settings.register_profile("long", settings.get_profile("quick"), max_examples=2000, derandomize=False, print_blob=True)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# Every world is thousands of objects in cycles. At the usual threshold, collecting takes a fifth of the suite's time.
gc.set_threshold(50_000, 5, 10)


def pytest_collection_finish():
    """The modules and the tests last to the end, so no collection need walk them."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def no_compaction_unasked():
    """It commits and reads the log, a second after a world opens, so only on a busy machine would a test meet it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("worldstore.history.compaction_timer.LOOK_SECONDS", 3600)
        yield
