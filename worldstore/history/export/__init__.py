"""The analytics sidecar: a world's history and state as Hive-partitioned Parquet, with a DuckDB file of views.

It reads only the data folder's files, so it runs in any process, beside the writer or without one.
"""

from worldstore.history.export.beside_writer import export_beside_writer
from worldstore.history.export.exporter import Exported, Exporter

__all__ = ["Exported", "Exporter", "export_beside_writer"]
