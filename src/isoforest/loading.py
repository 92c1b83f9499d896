"""Opening a model file as the object that was saved."""

from typing import Any

import isoforest
from isoforest.model.file import PathName, read_file, refusing
from isoforest.model.kinds import fitted_from_state


def load(path: PathName) -> Any:
    """Return the estimator or the table model that `save` wrote to `path`.

    Loading runs no code from the file, and checks every index in it. A service that only scores
    starts sooner with `Scorer`.

    Parameters
    ----------
    path : str or path
        A model file.

    Returns
    -------
    IsolationForest, AutoDetector, StreamingDetector or TableModel
        Whichever was saved, fitted as it was then.

    Raises
    ------
    ValueError
        If the file is not a model, or is damaged, too large, or from a newer release.
    """
    kind, state = read_file(path)
    with refusing(path):
        fitted = fitted_from_state(kind, state)
        if fitted.is_table:
            return fitted.model
        return getattr(isoforest, kind)._from_file(fitted, state)
