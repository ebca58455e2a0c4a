from tests.cluster.worlds import call, eventually, rows


def test_an_entity_crosses_to_another_region(cluster):
    trader = call(cluster, 0, "recruit", gold=7)
    assert call(cluster, 0, "travel", who=trader, region=1)
    query = f"SELECT gold FROM purse WHERE entity_id = {trader}"
    assert eventually(lambda: rows(cluster, 1, query)) == [[7]]
    assert rows(cluster, 0, query) == []
