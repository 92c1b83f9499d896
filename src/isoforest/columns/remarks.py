"""What a file says of a column that its cells do not. It travels in the Arrow field's metadata."""

from typing import NamedTuple

import pyarrow as pa

SHARE = "share"  # the unit of a number that is 0.05 where a sheet shows 5%


class Remarks(NamedTuple):
    unused: str = ""  # why the column is no data
    decimal: str = ""  # the mark of a column of text that was spelled from typed numbers
    unit: str = ""  # that a sheet shows beside typed numbers
    hint: str = ""  # words to go by in place of the column's name

    def on(self, field: pa.Field) -> pa.Field:
        """Return `field` with these remarks."""
        ours = {f"isoforest:{key}".encode(): it for key, it in self._asdict().items() if it}
        return field.with_metadata((field.metadata or {}) | ours) if ours else field


def remarks_of(field: pa.Field) -> Remarks:
    if not (about := field.metadata):
        return Remarks()
    return Remarks(
        *(about.get(f"isoforest:{key}".encode(), b"").decode() for key in Remarks._fields)
    )
