import pytest

from worldstore.cluster.pace import Pace


def test_a_delivery_is_sized_by_what_the_last_one_took():
    pace, sizes = Pace(), []
    for sent, taken in [(256, 48), (3, 3), (60, 60), (90, 0), (8, 8), (12, 256)]:
        pace.note(sent, taken, 0.01)
        sizes.append(pace.letters)
    assert sizes == [60, 60, 90, 8, 12, 18]
    for _ in range(10):
        pace.note(pace.letters, pace.letters, 0.01)
    assert pace.letters == 256


@pytest.mark.parametrize(
    ("sent", "taken", "seconds", "rest"),
    [(128, 128, 0.002, 0.004), (128, 128, 60, 0.0125), (256, 256, 0.01, 0), (100, 40, 0.01, 0)],
)
def test_a_lane_rests_only_while_its_deliveries_have_room(sent, taken, seconds, rest):
    pace = Pace()
    pace.note(sent, taken, seconds)
    assert pace.rest_seconds == pytest.approx(rest)
