"""What calamine does not tell of an xlsx sheet: its number formats, and formulas with no value."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

_MOST_CELLS = 20_000
_BUILT_IN = {"9": "0%", "10": "0%", **dict.fromkeys(["14", "15", "16", "17", "22"], "d/m/yy")}


class Cell(NamedTuple):
    """A cell that holds a number or a formula. Its place counts from 0."""

    row: int
    column: int
    format: str
    is_unsaved: bool  # whether it is a formula that no spreadsheet has worked out


def first_cells(path: Path, sheet: str) -> list[Cell]:
    """Return the numbers and formulas among a sheet's first cells."""
    with ZipFile(path) as package:
        main = _related(package, "")["officeDocument"]
        parts, book = _related(package, main), fromstring(package.read(main))
        about = next(it for it in book.iterfind(".//{*}sheet") if it.get("name") == sheet)
        part = next(parts[it] for key, it in about.items() if key.endswith("}id"))
        styles = fromstring(package.read(parts["styles"])) if "styles" in parts else Element("")
        codes = {it.get("numFmtId"): it.get("formatCode") for it in styles.iterfind("*/{*}numFmt")}
        ids = [it.get("numFmtId", "") for it in styles.iterfind("{*}cellXfs/*")]
        formats = {str(k): codes.get(it) or _BUILT_IN.get(it, "") for k, it in enumerate(ids)}
        # XlsxWriter saves 0 for every formula, and asks for them all to be worked out.
        is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        unsaved = (None, "", "0") if is_stale else (None, "")
        return [
            Cell(
                row,
                column,
                formats.get(cell.get("s", "0"), ""),
                cell.find("{*}f") is not None and cell.findtext("{*}v") in unsaved,
            )
            for row, column, cell in islice(_cells(package, part), _MOST_CELLS)
            if cell.get("t", "n") == "n" and len(cell)
        ]


def _related(package: ZipFile, part: str) -> dict[str, str]:
    """Return the parts that one refers to, by the id and by the type of each relationship."""
    folder, name = posixpath.split(part)
    found = {}
    for link in fromstring(package.read(posixpath.join(folder, "_rels", f"{name}.rels"))):
        target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        found[link.attrib["Id"]] = found[posixpath.basename(link.attrib["Type"])] = target
    return found


def _cells(package: ZipFile, part: str) -> Iterator[tuple[int, int, Element]]:
    number = 0
    with package.open(part) as xml:
        for _, row in iterparse(xml):
            if row.tag.endswith("}row"):
                number, column = int(row.get("r", number + 1)), 0
                for cell in row:
                    letters = re.sub(r"\d", "", cell.get("r", ""))[::-1]
                    column = (
                        sum((ord(it) - 64) * 26**k for k, it in enumerate(letters)) or column + 1
                    )
                    yield number - 1, column - 1, cell
