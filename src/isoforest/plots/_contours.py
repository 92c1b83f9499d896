"""A detector's score over the plane of two features."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter
from numpy.typing import NDArray

from isoforest.plots._data import as_matrix, choose, count_rows, read_columns, thin
from isoforest.plots._deviations import most_telling
from isoforest.plots._ruler import Ruler, spell_number
from isoforest.plots._scatter import dress, points, rulers_for
from isoforest.plots._style import INK, MUTED, NEW, axes, dots, legend

GRID = 150  # points along each side
SHADES = LinearSegmentedColormap.from_list("strangeness", ["#ffffff", "#fdf0dc", "#f3c08d"])
LARGEST = 1e300  # Matplotlib adds and subtracts levels, which must not overflow


def score_contours(
    detector: Any,
    X: Any,
    *,
    new: Any = None,
    features: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a detector's score over two features, with its threshold and the rows.

    Any other features are held at their medians for the shading. Rows are flagged on all their
    features, so a flagged row may then lie inside the threshold's line.

    Parameters
    ----------
    detector : fitted estimator
        One of this package's, or any with scikit-learn's `decision_function`.
    X : array or data frame of shape (n_rows, n_features)
        The training rows.
    new : array or data frame of shape (n_new, n_features), optional
        Further rows, drawn as triangles.
    features : sequence of two names or positions, optional
        By default those in which the outliers stand out most. A single feature is drawn against
        the row's position.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    columns = read_columns(X)
    n_training = count_rows(columns)
    sample = thin(np.arange(n_training), 2_000)
    usual = _medians(as_matrix({name: column[sample] for name, column in columns.items()}))
    scores, threshold = _score(detector, X)
    if new is not None:
        scores = np.concatenate([scores, _score(detector, new)[0]])
        both = zip(columns.items(), read_columns(new).values(), strict=True)
        columns = {name: np.concatenate([first, second]) for (name, first), second in both}
    flags = scores > threshold
    names = most_telling(columns, flags, 2) if features is None else choose(columns, features)
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise ValueError(f"contours need one feature or two different ones, not {names}")

    rulers = rulers_for(columns, names)
    grid = np.meshgrid(*map(_grid_line, rulers))
    varied = {
        list(columns).index(name): _values(line.ravel(), scale)
        for name, line, scale in zip(names[::-1], grid[::-1], rulers[::-1], strict=False)
    }
    ax = axes(ax)
    shading = _score_grid(detector, X, usual, varied).reshape(GRID, GRID)
    held = ", other features at their medians" * (len(names) < len(columns))
    _shade(ax, grid, shading, threshold, f"anomaly score{held}")

    is_new = np.arange(len(flags)) >= n_training
    dots(ax, points(rulers, thin(np.flatnonzero(~flags & ~is_new))), label="training")
    if new is not None:
        rows = thin(np.flatnonzero(~flags & is_new))
        dots(ax, points(rulers, rows), color=NEW, marker="^", s=26, label="new")
        rows = np.flatnonzero(flags & is_new)
        dots(ax, points(rulers, rows), flagged=True, marker="^", s=50, label="new outlier")
    dots(ax, points(rulers, np.flatnonzero(flags & ~is_new)), flagged=True, label="flagged")
    dress(ax, rulers)
    legend(ax)
    return ax


def _score(detector: Any, X: Any) -> tuple[NDArray[np.float64], float]:
    """Return scores for which higher is stranger, and their threshold."""
    if hasattr(detector, "anomaly_score"):
        return detector.anomaly_score(X), detector.threshold_
    if not hasattr(detector, "decision_function"):
        raise TypeError(
            f"{type(detector).__name__} cannot score new rows: it has no decision_function"
        )
    if hasattr(detector, "decision_scores_"):  # PyOD, whose decision_function has the other sign
        return detector.decision_function(X), detector.threshold_
    return -detector.decision_function(X), 0.0


def _medians(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    filled = np.where(np.isnan(matrix).all(axis=0), 0, matrix)
    return np.nanquantile(filled, 0.5, axis=0, method="lower")


def _grid_line(scale: Ruler) -> NDArray[np.float64]:
    margin = (scale.high - scale.low) / 20
    return np.linspace(scale.low - margin, scale.high + margin, GRID)


def _values(positions: NDArray[np.float64], scale: Ruler) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        return np.nan_to_num(positions * scale.unit)


def _score_grid(
    detector: Any, X: Any, usual: NDArray[np.float64], varied: dict[int, NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Score copies of the `usual` row with some columns varied, as a table of the type of `X`."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    scores = []
    for part in np.array_split(np.arange(GRID**2), min(GRID, 1 + len(usual) // 200)):
        rows: Any = np.tile(usual, (len(part), 1))
        for j, values in varied.items():
            rows[:, j] = values[part]
        if isinstance(frame, nw.DataFrame):
            table = dict(zip(frame.columns, rows.T, strict=True))
            rows = nw.from_dict(table, backend=frame.implementation).to_native()
        scores.append(_score(detector, rows)[0])
    return np.clip(np.concatenate(scores), -LARGEST, LARGEST)


def _shade(
    ax: Axes,
    grid: Sequence[NDArray[np.float64]],
    scores: NDArray[np.float64],
    threshold: float,
    label: str,
) -> None:
    # Bands of equal area show the shape of any score, however steeply it grows.
    levels = np.unique(np.quantile(scores, [0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1]))
    if len(levels) > 1:
        norm = BoundaryNorm(levels, SHADES.N)
        bands = ax.contourf(*grid, scores, levels, cmap=SHADES, norm=norm, zorder=0.5)
        bar = ax.figure.colorbar(
            bands, ax=ax, format=FuncFormatter(lambda v, _: spell_number(v)), aspect=30, pad=0.02
        )
        bar.set_label(label, color=INK, size=9)
        bar.ax.spines["outline"].set_visible(False)
        bar.ax.tick_params(length=0, labelcolor=MUTED, labelsize=8)
    if scores.min() <= threshold < scores.max():
        ax.contour(*grid, scores, [threshold], colors=INK, linewidths=1, linestyles="solid")
        ax.plot([], [], color=INK, linewidth=1, label="threshold")
