"""AutoDetector's model in older files."""

from typing import Any

import numpy as np


def auto_from_version_1(model: dict[str, Any]) -> dict[str, Any]:
    """Return the state of an AutoModel that scores as this one of format version 1 did."""
    usual, per_distance, per_misfit = model["calibration"]
    return model | {
        "skew": np.zeros(np.shape(model["centre"])),
        "step": np.ones(1, np.int32),
        "fern_columns": np.empty((0, 8), np.int32),
        "fern_cuts": np.empty((0, 8), np.uint8),
        "fern_rarities": np.empty((0, 256), np.uint8),
        "scales": np.array([usual, per_distance, 0, 0, per_misfit]),
    }
