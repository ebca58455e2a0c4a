"""Reads a transaction in every way, and compares what it gives with the model."""

import math

import worldstore as ws
from tests.engine.model import ARCHETYPES, CHUNK_SIZE, COMPONENTS, INDEXES, KEYS, REGION, Position


def check_reads(tx, model, random):
    _check_rows(tx, model, random)
    _check_query(tx, model, random)
    for cls, fields in INDEXES:
        _check_where(tx, model, random, cls, fields)
        _check_range(tx, model, random, cls, fields)
    _check_space(tx, model, random)


def _items(cls, pairs):
    return [(key, row) if cls in COMPONENTS else row for key, row in pairs]


def _check_rows(tx, model, random):
    for cls, rows in model.rows.items():
        assert list(tx.table(cls)) == _items(cls, sorted(rows.items()))
        assert len(tx.table(cls)) == len(rows)
        if cls in KEYS:
            assert all(tx.table(cls).get(key) == row for key, row in rows.items())
    for entity in [*model.archetypes, random.randint(REGION << 56, model.last_entity + 1)]:
        assert tx.exists(entity) == (entity in model.archetypes)
        assert [tx.find(entity, cls) for cls in COMPONENTS] == [model.rows[cls].get(entity) for cls in COMPONENTS]
    for entity, archetype in model.archetypes.items():
        assert (tx.archetype(entity), tx.owner(entity)) == (archetype, model.owners[entity])


def _check_query(tx, model, random):
    components, without = (random.sample(COMPONENTS, random.randint(0, most)) for most in (2, 1))
    tag = random.choice([None, *ARCHETYPES])
    entities = [e for e in model.having(*components, without=without) if tag in (None, model.archetypes[e])]
    expected = [(entity, *(model.rows[cls][entity] for cls in components)) for entity in entities]
    assert tx.query(*components, without=without, tag=tag) == expected


def _check_where(tx, model, random, cls, fields):
    rows = model.rows[cls]
    if rows:
        sample = random.choice(list(rows.values()))
        names = {*fields[: random.randint(1, len(fields))], *random.sample(cls.__struct_fields__, random.randint(0, 1))}
        equal = {name: getattr(sample, name) for name in sorted(names)}
        found = [(key, row) for key, row in sorted(rows.items()) if ws.replace(row, **equal) == row]
        assert tx.table(cls).where(**equal) == _items(cls, found)


def _check_range(tx, model, random, cls, fields):
    def values(row):
        return tuple(getattr(row, name) for name in fields)

    def order(cells):
        return [(cell is not None, cell) for cell in cells]

    reverse = random.random() < 0.5
    pairs = [(key, row) for key, row in model.rows[cls].items() if values(row)[0] is not None]
    pairs.sort(key=lambda pair: (order(values(pair[1])), pair[0]), reverse=reverse)
    fixed = random.randint(0, len(fields)) if pairs else 0
    samples = [values(row) for _, row in pairs]
    options = {"prefix": random.choice(samples)[:fixed] if fixed else (), "reverse": reverse}
    pairs = [pair for pair in pairs if values(pair[1])[:fixed] == options["prefix"]]
    for name in ("after", "until"):
        if samples and fixed < len(fields) and random.random() < 0.5:
            end = random.randint(fixed + 1, len(fields))
            bound = options[name] = random.choice(samples)[fixed:end]
            own = {key: order(values(row)[fixed:end]) for key, row in pairs}
            past = {key for key in own if (own[key] < order(bound) if reverse else own[key] > order(bound))}
            pairs = [(key, row) for key, row in pairs if (key in past) == (name == "after")]
    table, size = tx.table(cls), random.randint(2, 6)
    assert table.range(fields, **options) == _items(cls, pairs)
    for start in range(0, len(pairs) + 1, size):
        page = table.range(fields, **options, limit=size)
        assert page == _items(cls, pairs[start : start + size])
        options["after"] = page and page[-1]


def _check_space(tx, model, random):
    space, layer = random.randint(0, 1), random.choice([None, None, *ARCHETYPES])
    points = {
        entity: (row.x, row.z)
        for entity, row in sorted(model.rows[Position].items())
        if row.level == space and layer in (None, model.archetypes[entity])
    }
    x, z = center = random.choice([*points.values(), (1.0, -2.5)])
    radius = random.choice([0, 1.5, 5, 20])
    # Coordinates are halves, so these distances are exact to the last bit.
    distances = {entity: math.sqrt((px - x) ** 2 + (pz - z) ** 2) for entity, (px, pz) in points.items()}
    within = [entity for entity in points if distances[entity] <= radius]
    assert tx.within(Position, center, radius, layer, space=space) == within
    assert tx.within_many(Position, [center], radius, layer, space=space)[1].tolist() == within
    assert tx.nearest(Position, center, 2, layer, radius=30, space=space) == [
        entity for entity in sorted(points, key=distances.get)[:2] if distances[entity] <= 30
    ]
    box = [entity for entity, (px, pz) in points.items() if x <= px <= x + radius and z - radius <= pz <= z]
    assert tx.in_box(Position, (x, z - radius), (x + radius, z), layer, space=space) == box
    chunk = int(x // CHUNK_SIZE), int(z // CHUNK_SIZE)
    inside = [entity for entity, (px, pz) in points.items() if (px // CHUNK_SIZE, pz // CHUNK_SIZE) == chunk]
    assert tx.in_chunk(Position, chunk, layer, space=space) == inside
