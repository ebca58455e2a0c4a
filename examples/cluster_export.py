"""Sums a column in each region of a cluster's export, with Ray Data.

pip install 'ray[data]' 'fsspec[http]'
worldstore cluster export out
python examples/cluster_export.py out purse gold

Without fsspec's extra, Ray Data's threads race over an import that fails, and a read may raise `ImportError`.
"""

import os
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray
from ray.data.aggregate import Count, Sum


def totals(export: Path, table: str, column: str) -> list[dict[str, Any]]:
    files = [str(folder / "state" / f"{table}.parquet") for folder in export.absolute().glob("region=*")]
    if not files:
        sys.exit(f"{export} holds no export of a cluster.")
    rows = ray.data.read_parquet(files)  # `region` comes from the paths, as text.
    found = rows.groupby("region").aggregate(Count(alias_name="rows"), Sum(column, alias_name="total")).take_all()
    return sorted(found, key=lambda row: int(row["region"]))


def main(export: str, table: str, column: str) -> None:
    ray.init(include_dashboard=False, ignore_reinit_error=True)  # Set RAY_ADDRESS to use a running Ray.
    for row in totals(Path(export), table, column):
        print(f"region {row['region']}: {row['rows']} rows, {row['total']} {column}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("Usage: cluster_export.py EXPORT TABLE COLUMN")
    main(*sys.argv[1:])
