"""An estimator's state, to and from a model file."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from isoforest.base import Detector
from isoforest.model.calibration import Calibration
from isoforest.model.file import PathName, write_file
from isoforest.model.kinds import KINDS, Fitted

_TWISTER_WORDS = 624


class Savable(Detector):
    """A detector that scores with `model_` alone, and is listed in `model.kinds.KINDS`.

    A subclass sets `calibration_` in `fit`, and gives `_to_state` and `_restore` for whatever else
    it has learned.
    """

    model_: Any
    _calibration: Calibration | NDArray[np.float64] | None = None

    @property
    def calibration_(self) -> Calibration | None:
        """How the training scores were spread, or None if the model does not know.

        It may be set to a sample's scores, which are then summarised on first use.
        """
        check_is_fitted(self, "threshold_")
        if isinstance(self._calibration, np.ndarray):
            self._calibration = Calibration.fit(self._calibration)
        return self._calibration

    @calibration_.setter
    def calibration_(self, source: Calibration | NDArray[np.float64] | None) -> None:
        self._calibration = source

    def p_values(self, X: Any) -> NDArray[np.float64]:
        """Return the chance that an ordinary row scores at least as high as each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
            Lower is stranger.

        Raises
        ------
        ValueError
            If the model came from scikit-learn or from a file of format version 1.
        """
        if (calibration := self.calibration_) is None:
            raise ValueError(
                "p-values need the training scores, which a model from scikit-learn or from a "
                "file of format version 1 does not hold: fit it again"
            )
        return calibration.p_values(self.anomaly_score(X))

    def save(self, path: PathName) -> None:
        """Write the fitted estimator to a file, for `isoforest.load` or `isoforest.Scorer`.

        The file holds no code, and opens in every later release. It is written whole or not at all.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced, and keeps its permissions.
        """
        check_is_fitted(self, "threshold_")
        self._validate_params()
        kind = type(self).__name__
        if kind not in KINDS:
            raise TypeError(f"a model file cannot hold the subclass {kind}")
        if not np.isfinite(self.threshold_):
            raise ValueError(f"a model file needs a finite threshold, not {self.threshold_}")
        parameters = self.get_params()
        if isinstance(parameters["random_state"], np.random.RandomState):
            parameters["random_state"] = _generator_state(parameters["random_state"])
        names = getattr(self, "feature_names_in_", None)
        state = {
            "parameters": parameters,
            "threshold": float(self.threshold_),
            "columns": None if names is None else list(names),
            "model": self.model_.to_state(),
            "calibration": None if self.calibration_ is None else self.calibration_.to_state(),
        }
        write_file(path, kind, state | self._to_state())

    @classmethod
    def _from_file(cls, fitted: Fitted, state: dict[str, Any]) -> Self:
        if unknown := sorted(state["parameters"].keys() - cls().get_params().keys()):
            raise ValueError(f"its parameter {unknown[0]!r} is unknown here: upgrade isoforest")
        estimator = cls(**state["parameters"])
        if isinstance(state["parameters"]["random_state"], dict):
            estimator.set_params(random_state=_generator(**state["parameters"]["random_state"]))
        estimator._validate_params()
        estimator.model_, estimator.threshold_ = fitted.model, fitted.threshold
        estimator.n_features_in_ = fitted.model.n_features
        if fitted.columns:
            estimator.feature_names_in_ = np.array(fitted.columns, object)
        if state["calibration"] is not None:
            estimator.calibration_ = Calibration.from_state(state["calibration"])
        estimator._restore(state)
        return estimator

    def _to_state(self) -> dict[str, Any]:
        """Return what else to save, as arrays and JSON values."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_to_state` gave, or raise ValueError. `model_` is already set."""
        raise NotImplementedError


def _generator_state(generator: np.random.RandomState) -> dict[str, Any]:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise ValueError("this random_state cannot be saved: set it to a number or None first")
    return state["state"]


def _generator(key: Any, pos: Any) -> np.random.RandomState:
    # NumPy takes the position on trust, and reads memory at it.
    if type(pos) is not int or not 0 <= pos <= _TWISTER_WORDS or key.shape != (_TWISTER_WORDS,):
        raise ValueError("its random_state is not valid")
    generator = np.random.RandomState()
    generator.set_state(("MT19937", key.astype(np.uint32, casting="equiv"), pos, 0, 0.0))
    return generator
