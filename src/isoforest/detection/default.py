"""The default method: every check, and AutoDetector on the features that they give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isoforest.checks import CHECKS, check_type
from isoforest.checks.blank import Blank
from isoforest.checks.check import Check, Fault
from isoforest.checks.group_range import GroupRange
from isoforest.checks.range import Range
from isoforest.checks.repeated_time import RepeatedTime
from isoforest.checks.rules import NOTABLE
from isoforest.checks.sample import Sample
from isoforest.columns.cells import Cells, read_column
from isoforest.detection.features import features_first
from isoforest.detection.groups import find_groups, thin_out
from isoforest.detectors.auto.fitting import fit_model
from isoforest.model.encoding import Encoding
from isoforest.model.table import TableModel
from isoforest.timeseries.plan import Plan
from isoforest.timeseries.timeline import Timeline

PENALTY_WEIGHT = 8.0  # of a finding, in units of AutoDetector's score
FAULT_MARGIN = 3.0  # by which a plain fault lifts the median row over the threshold
GROUP_MARGIN = 0.01  # between a group and the threshold
# The findings that chance may give one check in a whole table. More shows milder faults, and noise.
CHANCE_FINDINGS = 0.3
# A table with categories or times is one that people read, so the detector alone may flag no more
# of its ordinary rows than this. Less leaves more to the checks of cells.
CHANCE_ROWS = 0.002
HIGHEST_BAR = 4.5  # A large table's bar rises no further, or it would hide what a small one shows.
OF_WINDOWS = "stand_in", "blank", "range"  # Nobody typed their cells, so they have no slips.


def fit_default(
    sample: Sample, seed: int, timeline: Timeline | None = None, plan: Plan | None = None
) -> TableModel:
    """Return the model, as yet without what its scores of the sample will tell."""
    rng = np.random.default_rng(seed)
    types = [*map(check_type, OF_WINDOWS if plan else CHECKS)]
    checks: list[Check] = [check for it in types if it.is_first for check in it.fit(sample)]
    first = Encoding(sample.columns, checks, 0)
    _, rows, which, _ = first.rules.run(cells_of_sample(first, sample).values, 0, len(sample))
    sample.sound[np.array([check.column for check in checks], np.intp)[which], rows] = np.nan

    groups = find_groups(sample, rng) if sample.codes and not timeline else []
    learned = thin_out(sample, groups, rng)
    checks += [check for it in types if not it.is_first for check in it.fit(learned)]
    if plan:  # whose keys are there for their series alone
        checks = [check for check in checks if sample.columns[check.column].is_needed]
    if timeline:
        checks = [check for check in checks if not _is_replaced(check, timeline)]
    if timeline and not plan:
        keys, step = timeline.layout, timeline.series.step
        checks += RepeatedTime.of_series(sample, keys.time, keys.clock, keys.entity, step)
    checks, n_features = features_first(checks, learned, timeline.alone if timeline else ())
    encoding = Encoding(sample.columns, checks, n_features)

    is_number = np.array([[column.kind != "category"] for column in sample.columns])
    features = encoding.features_of(np.where(is_number, learned.sound, learned.values))
    detector, threshold = None, timeline.level if timeline else 0.0
    if n_features:
        fit = fit_model(features, rng, groups=not sample.codes)
        detector, threshold = fit.model, fit.threshold
        if plan or sample.of("category", "time"):
            threshold = max(threshold, fit.calibration.threshold(CHANCE_ROWS))

    # Chance gives a long table far values and rare categories, but no blanks or negatives.
    least = float(np.clip(np.log10(sample.total_rows / CHANCE_FINDINGS), NOTABLE, HIGHEST_BAR))
    for check in checks:
        if isinstance(check, Blank):
            check.score += least - NOTABLE
        elif isinstance(check, Range):
            check.negative += least - NOTABLE
    notable = _notable(Encoding(sample.columns, checks, n_features), sample, least)
    fault = notable + np.expm1((threshold + FAULT_MARGIN) / PENALTY_WEIGHT)
    for check in checks:
        if isinstance(check, Fault):
            check.score = float(fault)
    for group in groups:
        if group.level is not None:
            group.level = threshold + GROUP_MARGIN * group.level
    encoding = Encoding(sample.columns, checks, n_features, notable)
    series = timeline and replace(timeline, level=threshold)
    facts = PENALTY_WEIGHT, threshold
    return TableModel("auto", encoding, detector, *facts, groups=tuple(groups), series=series)


def _is_replaced(check: Check, timeline: Timeline) -> bool:
    """Tell whether a check is about how often an entity or a time comes. Series expect new ones."""
    layout = timeline.layout
    if isinstance(check, GroupRange):
        return check.column in timeline.alone
    if check.name == "dependency":
        return check.column in layout.columns and layout.entity in check.suspects
    return check.name in ("rare", "pair", "format", "cycle") and bool(
        layout.keys & {*check.suspects}
    )


def cells_of_sample(encoding: Encoding, sample: Sample) -> Cells:
    """Return the sample as `encoding` reads it, with its checks of whole batches run."""
    lines = np.zeros((encoding.n_lines, len(sample)))
    lines[: len(sample.values)] = sample.values
    cells = Cells(sample.columns, lines, sample.raw)
    for check, line in encoding.lines.items():
        if reader := check.reader(sample.columns):
            read_column([reader], sample.raw[check.column], [lines[line]])
        else:
            lines[line] = check.start()(cells)
    return cells


def _notable(encoding: Encoding, sample: Sample, least: float) -> float:
    """Return the score that few rows pass by chance, however many checks there are.

    Errors gather in a few columns, and chance spreads over all. So the bar rises above `least`
    only if many checks each find a few rows, as in a table of word counts.
    """
    of_degree: Sequence[bool] = [not isinstance(check, Fault) for check in encoding.checks]
    lines = np.zeros((encoding.n_lines, len(sample.search)))
    lines[: len(sample.values)] = sample.values[:, sample.search]
    _, rows, checks, scores = encoding.rules.run(lines, 0, lines.shape[1])
    order = np.argsort(-scores)
    order = order[np.array(of_degree)[checks[order]]]
    worst = order[np.unique(rows[order], return_index=True)[1]]
    allowed = max(0.02 * lines.shape[1], 30)
    for bar in (least + np.arange(0, 6, 0.25)).round(2):
        found = np.bincount(checks[worst[scores[worst] > bar]])
        if np.minimum(found, allowed / 12).sum() <= allowed:
            break
    return float(bar)
