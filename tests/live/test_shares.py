from worldstore.live import shares


def test_a_client_owes_as_long_as_it_took_and_only_debtors_are_kept(monkeypatch):
    monkeypatch.setattr(shares, "MIN_SWEPT_CLIENTS", 1)
    monkeypatch.setattr(shares, "perf_counter", lambda: 14.0)
    book = shares.Shares()
    assert [book.spend("modest", 1, 1), book.spend("greedy", 2, 12), book.spend("greedy", 2, 14)] == [1, 2, 4]
    assert ([book.debt("greedy"), book.debt("modest")], list(book._paid_at)) == ([4, 0], ["greedy"])
