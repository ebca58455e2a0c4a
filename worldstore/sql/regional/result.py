"""What a query over the regions returns."""

from dataclasses import dataclass

import msgspec
import pyarrow as pa

from worldstore.sql.csv_form import result_to_csv
from worldstore.sql.json_form import result_to_json
from worldstore.sql.result import QueryResult, SqlType, to_stream


@dataclass(frozen=True)
class ClusterRows:
    regions: dict[int, int]
    """The transaction at which each region was read. One that the query did not need is not here."""
    table: pa.Table
    types: tuple[SqlType, ...]

    def to_json(self) -> bytes:
        parts = msgspec.json.decode(result_to_json(self._plain()), type=dict[str, msgspec.Raw])
        return msgspec.json.encode({"regions": self.regions, "columns": parts["columns"], "rows": parts["rows"]})

    def to_csv(self) -> bytes:
        return result_to_csv(self._plain())

    def to_arrow(self) -> bytes:
        """An IPC stream. The schema's metadata holds `regions`, as JSON."""
        return to_stream(self.table.replace_schema_metadata({"regions": msgspec.json.encode(self.regions)}))

    def _plain(self) -> QueryResult:
        return QueryResult(0, self.table, self.types)
