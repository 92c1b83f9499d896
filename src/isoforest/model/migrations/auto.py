"""AutoDetector's model in older files."""

from typing import Any


def auto_from_version_1(model: dict[str, Any]) -> dict[str, Any]:
    """Return the state of an AutoModel that scores as this one of format version 1 did."""
    return model
