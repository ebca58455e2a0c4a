"""The simulator over compaction, restores, exports and shipping."""

import pytest

from tests.simulator.campaigns import OF_HISTORY


@pytest.mark.slow
@pytest.mark.parametrize("campaign", OF_HISTORY.values(), ids=OF_HISTORY)
def test_every_promise_holds(tmp_path, campaign):
    seen = campaign.run(tmp_path)
    assert seen["crash points"] >= campaign.crashes
    assert campaign.wanted - seen.keys() == set()
