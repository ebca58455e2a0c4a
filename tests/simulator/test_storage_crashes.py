"""The simulator over the log, checkpoints, migrations and snapshots."""

import pytest

from tests.simulator.campaigns import OF_HISTORY, OF_STORAGE
from tests.simulator.profile import UPKEEP


@pytest.mark.slow
@pytest.mark.parametrize("campaign", OF_STORAGE.values(), ids=OF_STORAGE)
def test_every_promise_holds(tmp_path, campaign):
    seen = campaign.run(tmp_path)
    assert seen["crash points"] >= campaign.crashes
    assert campaign.wanted - seen.keys() == set()


def test_the_suite_has_500_crash_points_and_every_kind_of_step():
    campaigns = (OF_STORAGE | OF_HISTORY).values()
    assert sum(campaign.crashes for campaign in campaigns) >= 500
    assert {step for campaign in campaigns for step in campaign.upkeep} == set(UPKEEP)
