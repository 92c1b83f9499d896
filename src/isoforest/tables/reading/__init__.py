"""Files and folders as batches of Arrow columns: one module for each format."""

from isoforest.tables.reading.files import FileSource
from isoforest.tables.reading.reader import ReadOptions

__all__ = ["FileSource", "ReadOptions"]
