"""Committed rows in memory: paged columns in Arrow layout, with their key map, indexes and chunk tree.

Nothing here checks a value or takes the writer's lock. `Table` is the entry point, and `PinnedRows` is how other
threads read one.
"""
