"""Which files under a folder are the parts of its table."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from isoforest.columns.wording import counted
from isoforest.io.reader import format_suffix

FORMATS = {
    **dict.fromkeys([".csv", ".tsv"], "CSV"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON Lines"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "Excel"),
}
# Where a folder has none of those, as Hive's "000000_0" and Hadoop's "part-00000" are named.
_OTHER_PART = re.compile(r"(.*\d[^.]*|.*\.(txt|dat|tab|psv))(\.gz|\.bz2|\.zst)?", re.IGNORECASE)
DELTA_LOG = "_delta_log"
# These keep old versions and deleted rows beside the current ones, and a log of which is which.
_TABLE_FORMATS = {
    DELTA_LOG: "Delta Lake",
    r"metadata/.*\.metadata\.json(\.gz)?": "Iceberg",
    r"\.hoodie": "Hudi",
    r"snapshot/snapshot-\d+": "Paimon",
    r"_versions/.*\.manifest": "Lance",
    r"(delete_)?delta_\d{7}_\d{7}.*": "transactional Hive",
    r"ducklake-.*\.parquet": "DuckLake",
}


def is_table(path: Path) -> bool:
    """Tell whether a file of this name would be read as a part of its folder."""
    return format_suffix(path) in FORMATS


def find_files(folder: Path) -> tuple[list[Path], list[str]]:
    """Return the files to read, in the order of their names, and notes on the others."""
    above = Path(os.path.realpath(folder))
    while "=" in above.name or above.name == "data" or above.parent.name == "data":
        _refuse_table_formats(above := above.parent, folder)
    files, notes = _walk(folder)
    formats = {FORMATS.get(format_suffix(file), "") for file in files} - {""}
    parts = [it for it in files if (is_table(it) if formats else _OTHER_PART.fullmatch(it.name))]
    if len(formats) > 1 or not parts:
        found = " and ".join(sorted(formats))
        found = f"both {found}" if formats else "no CSV, Parquet, JSON Lines or Excel"
        raise ValueError(
            f"the folder {folder} holds {found} files: name a file, or a folder of one kind"
        )
    if not (tables := [file for file in parts if file.stat().st_size]):
        raise ValueError(f"the files in the folder {folder} are empty")
    if others := sorted(set(files) - set(tables)):
        notes.append(
            f"skipped {counted(len(others), 'file')} with no table, such as {others[0].name}"
        )
    return sorted(tables, key=_counting_order), [f"read {counted(len(tables), 'file')}", *notes]


def partition_of(file: Path, folder: Path) -> dict[str, str | None]:
    """Return the values that folders named like "year=2024" give to a file's rows."""
    names = file.relative_to(folder).parts[:-1]
    pairs = (map(unquote, name.split("=", 1)) for name in names if "=" in name)
    return {key: None if it == "__HIVE_DEFAULT_PARTITION__" else it for key, it in pairs}


def _walk(folder: Path) -> tuple[list[Path], list[str]]:
    """Return the files under a folder. Links are followed, last, if they lead to something new."""
    files, notes, seen = [], [], set()
    waiting, links = [folder], list[Path]()
    while waiting or links:
        path = waiting.pop() if waiting else links.pop(0)
        if not path.exists():
            raise ValueError(f"cannot read {path}: it is a link to nothing")
        if (real := os.path.realpath(path)) in seen:
            notes.append(f"skipped {path.relative_to(folder)}, a link to what is read already")
        elif path.is_dir():
            _refuse_table_formats(path, folder)
            for entry in sorted(path.iterdir()):
                # Spark, Excel and we start the names of markers and unfinished files like this.
                if not re.match(r"\.|~\$|_[^=]*$", entry.name):
                    (links if entry.is_symlink() else waiting).append(entry)
        elif path.is_file():
            files.append(path)
        seen.add(real)
    return files, notes


def _refuse_table_formats(path: Path, folder: Path) -> None:
    logs = [path / name for name in ("metadata", "snapshot", "_versions") if (path / name).is_dir()]
    names = [f"{log.name}/{it.name}" for log in logs for it in log.iterdir()]
    names += os.listdir(path) if os.access(path, os.R_OK) else []  # noqa: PTH208
    for pattern, name in _TABLE_FORMATS.items():
        if any(re.fullmatch(pattern, it) for it in names):
            cure = "name that folder" if pattern == DELTA_LOG else "export it to Parquet first"
            raise ValueError(
                f"cannot read {folder}: {path} is a table in the {name} format, whose files also "
                f"hold old rows: {cure}"
            )


def _counting_order(path: Path) -> tuple[list[str], Path]:
    """Sort "part2" before "part10"."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts], path
