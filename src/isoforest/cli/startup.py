"""Starting sooner."""

import sys


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ImportError(name)


def spare_pandas() -> None:
    """Keep Arrow from importing pandas, which would take a third of a small run's time.

    Arrow looks for it on making its first array, and again only if asked to convert to it.
    """
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
