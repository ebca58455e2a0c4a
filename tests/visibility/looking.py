"""Some players, and short ways to read what they see."""

import worldstore as ws

ANN, BOB, CAT = PLAYERS = [ws.Identity(digit * 64) for digit in "abf"]


def texts(reader, table):
    return sorted(reader.sql(f"select text from {table}").column(0).to_pylist())


def feed(reader, **options):
    found, page = [], {"next": 0, "more": True}
    while page["more"]:
        page = reader.events(after=page["next"], **options)
        found += page["events"]
    return found


def heard(reader):
    return [event["payload"]["text"] for event in feed(reader)]
