"""Schema change: from the schema that a state was stored with to the declared one.

A `Plan` is plain data. `applying.apply` lists the steps that put a state through one, for the present and for the past
alike. `opening` and `forwarding` are the ways in, and `Migration` is what a file in `migrations/` is given.
"""

from worldstore.migrate.forwarding import Migrated, bring_forward, fit, migrate_without_files
from worldstore.migrate.migration import Migration
from worldstore.migrate.opening import MigrationReport, at_open, migrate_folder

__all__ = [
    "Migrated",
    "Migration",
    "MigrationReport",
    "at_open",
    "bring_forward",
    "fit",
    "migrate_folder",
    "migrate_without_files",
]
