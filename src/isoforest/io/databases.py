"""The rows of a query or of a table that an engine reads: SQLite, DuckDB, PostgreSQL, Delta Lake.

None of them promises the same rows in the same order twice, so each is read once, into a `Spool`.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from isoforest._extras import needs
from isoforest.columns.remarks import Remarks
from isoforest.columns.wording import listed
from isoforest.io.schemas import from_cells, table_of
from isoforest.io.source import batch_rows
from isoforest.io.spool import Spool, tables_of

_TABLES = (
    "SELECT table_schema::text, table_name::text FROM information_schema.tables WHERE table_type ="
    " 'BASE TABLE' AND table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"
)
_FINITE = (
    "CASE {0} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE {0} END"
)
_CONVERSIONS = {
    **dict.fromkeys(["numeric", "uuid"], "{0}::text"),
    **dict.fromkeys(["date", "timestamp", "timestamptz"], _FINITE),
    "money": "{0}::numeric::text",
}
_NOT_A_SELECT = "the query must be one SELECT statement"


def read_sqlite(path: Path, query: str | None) -> Spool:
    import sqlite3

    if path.stat().st_size % 512:  # SQLite would read the rest of its last page as blanks.
        raise ValueError("it is cut short")

    def tables(cursor: sqlite3.Cursor) -> Iterator[pa.Table]:
        if not cursor.description:
            raise ValueError(_NOT_A_SELECT)
        names = [about[0] for about in cursor.description]
        yield pa.table([pa.nulls(0)] * len(names), names)
        while rows := cursor.fetchmany(batch_rows(len(names)) // 8):
            # A cell may be of any type, whatever its column was declared as.
            yield table_of(map(from_cells, names, zip(*rows, strict=True)))

    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.setlimit(
                sqlite3.SQLITE_LIMIT_ATTACHED, 0
            )  # or a query could write other files
            own = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            return Spool(
                tables(database.execute(query or _all_of(database.execute(own).fetchall())))
            )
    except sqlite3.Error as error:
        raise ValueError(str(error)) from error


def read_duckdb(path: Path, query: str | None) -> Spool:
    import duckdb

    settings: Any = {"enable_external_access": False, "temp_directory": ""}
    try:
        with duckdb.connect(path, read_only=True, config=settings) as database:
            query = query or _all_of(database.sql(_TABLES).fetchall())
            if [it.type for it in database.extract_statements(query)] != [
                duckdb.StatementType.SELECT
            ]:
                raise ValueError(_NOT_A_SELECT)
            return Spool(tables_of(pa.RecordBatchReader.from_stream(database.sql(query))))
    except duckdb.Error as error:
        raise ValueError(str(error).split("\n\n")[0]) from error


def read_delta(path: Path) -> Spool:
    """Read the current version of a table, its oldest files first."""
    with needs("delta"):
        import deltalake

    try:
        table = deltalake.DeltaTable(path)
        try:
            dataset = table.to_pyarrow_dataset()
        except deltalake.exceptions.DeltaProtocolError:  # deletion vectors, or renamed columns
            return Spool(tables_of(pa.RecordBatchReader.from_stream(table.scan())))
        files = pa.table(table.get_add_actions()).select(["path", "modification_time"]).to_pylist()
        ages = {unquote(it["path"]): it["modification_time"] for it in files}
        parts = sorted(dataset.get_fragments(), key=lambda it: (ages.get(it.path, 0), it.path))
        batches = (
            it for part in parts for it in part.to_batches(dataset.schema, use_threads=False)
        )
        return Spool(tables_of(pa.RecordBatchReader.from_batches(dataset.schema, batches)))
    except deltalake.exceptions.DeltaError as error:
        raise ValueError(f"it is not a sound Delta Lake table: {error}") from error


def read_url(url: str, query: str | None) -> tuple[str, Spool]:
    """Return the name of a PostgreSQL database, and the rows. No error shows the password."""
    scheme, _, rest = re.sub(":/+", "://", url, count=1).partition("://")
    if not re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme, re.IGNORECASE):
        raise ValueError(f"cannot read a {scheme}:// address: give a file, or a postgresql:// URL")
    with needs("postgres"):
        from adbc_driver_postgresql import dbapi

    # A password that was not escaped would be quoted in pieces, as a host or a port.
    place, settings = re.fullmatch(r"(?s)(.*?)(\?[a-z_]+=.*)?", rest).groups("")  # type: ignore[union-attr]
    login, _, place = place.rpartition("@")
    user, colon, password = login.partition(":")
    pairs = [it.split("=", 1) for it in re.split(r"&(?=[a-z_]+=)", settings[1:]) if it]
    secrets = [password, *(value for key, value in pairs if "password" in key)]
    login = f"{_escape(user)}{colon}{_escape(password)}@" if login else ""
    settings = "&".join(f"{key}={_escape(value)}" for key, value in pairs)
    name = unquote(place.partition("/")[2]) or "the database"
    try:
        uri = f"postgresql://{login}{place}{'?' * bool(settings)}{settings}"
        with dbapi.connect(uri) as database, database.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            if not query:
                cursor.execute(_TABLES)
                query = _all_of(cursor.fetchall())
            return name, Spool(_from_postgres(cursor, query))
    except (dbapi.Error, ValueError, OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
    for secret in filter(None, secrets):
        for spelling in secret, unquote(secret), _escape(secret):
            cause = cause.replace(spelling, "***")
    raise ValueError(f"cannot read {name}: {cause}")  # with no earlier error attached


def _escape(part: str) -> str:
    return quote(os.fsencode(unquote(part)), safe="")


def _from_postgres(cursor: Any, query: str) -> Iterator[pa.Table]:
    """Yield a query's rows. The server converts what the driver would give as bytes, or wrongly."""
    # Within brackets, a statement can neither end the transaction nor be two.
    rows = f"(\n{query.strip().rstrip(';')}\n) AS query"
    fields, cells = [], []
    for i, field in enumerate(cursor.adbc_execute_schema(f"SELECT * FROM {rows}")):
        kind = (field.metadata or {}).get(b"POSTGRESQL:type", b"").decode()
        is_bytes = getattr(field.type, "storage_type", field.type) == pa.binary()
        form = _CONVERSIONS.get(kind, "{0}::text" if is_bytes and kind != "bytea" else "{0}")
        cells.append(form.format(f"c{i}"))
        remarks = Remarks(decimal="." if kind in ("numeric", "money") else "")
        fields.append(remarks.on(pa.field(field.name, pa.null())))
    aliases = ", ".join(f"c{i}" for i in range(len(cells)))
    cursor.execute(f"SELECT {', '.join(cells)} FROM {rows} ({aliases})")
    for table in tables_of(cursor.fetch_record_batch()):
        yield table_of((it.with_type(table[i].type), table[i]) for i, it in enumerate(fields))


def _all_of(tables: Sequence[Sequence[str]]) -> str:
    """Return the query for a database's only table. Each is named by its parts."""
    if not tables:
        raise ValueError("it holds no table: give a --query")
    names = [".".join('"' + part.replace('"', '""') + '"' for part in it) for it in tables]
    if len(tables) > 1:
        found = listed(it[-1] for it in tables)
        raise ValueError(
            f"it holds several tables ({found}): choose with --query 'SELECT * FROM {names[0]}'"
        )
    return f"SELECT * FROM {names[0]}"
