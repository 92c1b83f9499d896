from types import SimpleNamespace

import pytest

from isoforest.io.source import open_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads a path, or text that it first saves under `name`, and gives all that came of it."""
    folder = tmp_path_factory.mktemp("read")

    def read(content, name="table.csv", **options):
        path = content
        if isinstance(content, str | bytes):
            path = folder / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = open_table(path, **options)
        rows = [[*row.values()] for batch, _ in table.batches() for row in batch.to_pylist()]
        return SimpleNamespace(columns=table.columns, rows=rows, notes="\n".join(table.notes))

    return read
