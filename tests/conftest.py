"""Settings that every test shares."""

import os

from hypothesis import HealthCheck, settings

# Arrow's S3 client would otherwise ask the machine's metadata service, and not only the server that a test started.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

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
