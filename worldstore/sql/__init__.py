"""Read-only SQL: DuckDB over the pinned pages of one committed state.

`SqlEngine` answers queries, and `result_to_json`, `result_to_csv` and `result_to_arrow` encode a `QueryResult`.
DuckDB is imported by the first query, not by this package.
"""

from worldstore.sql.csv_form import result_to_csv
from worldstore.sql.json_form import result_to_json
from worldstore.sql.queries import SqlEngine
from worldstore.sql.result import QueryResult, SqlType, result_to_arrow

__all__ = ["QueryResult", "SqlEngine", "SqlType", "result_to_arrow", "result_to_csv", "result_to_json"]
