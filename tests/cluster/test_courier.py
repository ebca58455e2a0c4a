"""The courier between regions in one process, over a transport that the test holds."""

from collections import Counter
from concurrent.futures import Future

import pytest

import worldstore as ws
from tests.cluster.worlds import eventually
from tests.regions import caravans
from worldstore.cluster.courier import Courier
from worldstore.world.region_folders import is_fenced, open_region


class Road:
    def __init__(self, regions):
        self.regions, self.sent = regions, Counter()
        self.held, self.losing, self.sizes = {}, set(), []

    def __call__(self, delivery):
        self.sent[delivery.region] += 1
        self.sizes.append(len(delivery.letters))
        answer = Future()
        if delivery.region in self.held:
            self.held[delivery.region].append(answer)
            return answer
        receipt = self.regions[delivery.region]._runtime.post.receive(delivery)
        if delivery.region in self.losing:
            raise ws.Busy("lost", "The receipt was lost.")
        answer.set_result(receipt)
        return answer


@pytest.fixture
def parts():
    with ws.Regions.memory(caravans.module()) as regions:
        road = Road(regions)
        courier = Courier(regions[0], road)
        courier.start()
        yield regions, road, courier
        courier.stop()


def tell(regions, region, text):
    with regions[0].transaction() as tx:
        tx.send(region, caravans.note, {"text": text})


def test_a_silent_region_has_one_delivery_in_flight_and_holds_up_no_other(parts):
    regions, road, courier = parts
    road.held[1] = []
    for text in "abc":
        tell(regions, 1, text)
        tell(regions, 2, text)
        eventually(lambda text=text: text in caravans.notes(regions[2]) and road.sent[1])
    eventually(lambda: [lane["backlog"] for lane in courier.report()] == [3, 0])
    (answer,) = road.held.pop(1)
    answer.set_exception(ws.Busy("region_down", "It died."))
    eventually(lambda: caravans.notes(regions[1]) == ["a", "b", "c"])


def test_a_failure_is_reported_and_retried_and_doubles_nothing(parts):
    regions, road, courier = parts
    road.losing.add(1)
    tell(regions, 1, "once")
    eventually(lambda: courier.report()[0]["failures"] >= 2)
    assert courier.report()[0]["last_error"] == "lost: The receipt was lost."
    samples = {(each.name, each.labels["to"]): each.value for metric in courier.collect() for each in metric.samples}
    assert [samples["worldstore_post_failing", to] for to in "12"] == [1, 0]
    road.losing.clear()
    wanted = {"backlog": 0, "delivered": 1, "last_error": None}
    eventually(lambda: wanted.items() <= courier.report()[0].items())
    assert caravans.notes(regions[1]) == ["once"]


def test_stopping_leaves_what_is_in_flight_in_the_outbox(parts):
    regions, road, courier = parts
    road.held[2] = []
    tell(regions, 2, "later")
    eventually(lambda: road.held[2])
    courier.stop()
    assert regions.deliver() == 1
    assert caravans.notes(regions[2]) == ["later"]


def test_a_fenced_region_still_has_metrics(tmp_path):
    module = caravans.module()
    with open_region(module, tmp_path, 0, take_over=True) as stale:
        courier = Courier(stale, Road({}))
        tell({0: stale}, 1, "waiting")
        before = courier.report()
        with open_region(module, tmp_path, 0, take_over=True):
            assert is_fenced(stale) and courier.report() == before and before[0]["backlog"] == 1


def test_little_is_packed_for_a_region_that_takes_little(parts):
    regions, road, _ = parts
    regions[1]._runtime.post.hold_seconds = -1
    texts = [str(number) for number in range(30)]
    with regions[0].transaction() as tx:
        for text in texts:
            tx.send(1, caravans.note, {"text": text})
    eventually(lambda: caravans.notes(regions[1]) == texts)
    assert road.sizes[:3] == [30, 8, 8]
