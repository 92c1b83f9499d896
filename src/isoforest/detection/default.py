"""The default method: every check, and AutoDetector on the features that they give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isoforest.checks import CHECKS, check_type
from isoforest.checks.check import Check, Fault, Mask
from isoforest.checks.rules import NOTABLE
from isoforest.checks.sample import Sample
from isoforest.columns.cells import Cells, Floats, read_column
from isoforest.detection.features import features_first
from isoforest.detection.groups import find_groups, thin_out
from isoforest.detectors.auto.fitting import fit_model
from isoforest.model.encoding import Encoding
from isoforest.model.scoring import judge
from isoforest.model.table import TableModel

PENALTY_WEIGHT = 8.0  # of a finding, in units of AutoDetector's score
FAULT_MARGIN = 3.0  # by which a plain fault lifts the median row over the threshold
GROUP_MARGIN = 0.01  # between a group and the threshold
# The findings that chance may give one check in a whole table. More shows milder faults, and noise.
CHANCE_FINDINGS = 0.3
HIGHEST_BAR = 4.5  # A large table's bar rises no further, or it would hide what a small one shows.


def fit_default(sample: Sample, seed: int) -> tuple[TableModel, Floats, Mask]:
    """Return the model, the sample's scores, and which of its rows have no plain fault."""
    rng = np.random.default_rng(seed)
    types = [*map(check_type, CHECKS)]
    checks: list[Check] = [check for it in types if it.is_first for check in it.fit(sample)]
    first = Encoding(sample.columns, checks, 0)
    _, rows, which, _ = first.rules.run(_lines(first, sample), 0, len(sample))
    sample.sound[np.array([check.column for check in checks], np.intp)[which], rows] = np.nan

    groups = find_groups(sample, rng) if sample.codes else []
    learned = thin_out(sample, groups, rng)
    checks += [check for it in types if not it.is_first for check in it.fit(learned)]
    checks, n_features = features_first(checks, learned)
    encoding = Encoding(sample.columns, checks, n_features)

    is_number = np.array([[column.kind != "category"] for column in sample.columns])
    features = encoding.features_of(np.where(is_number, learned.sound, learned.values))
    fit = fit_model(features, rng, groups=not sample.codes)
    lines = _lines(encoding, sample)
    notable = _notable(encoding, lines[:, sample.search], sample.total_rows)
    fault = notable + np.expm1((fit.threshold + FAULT_MARGIN) / PENALTY_WEIGHT)
    for check in checks:
        if isinstance(check, Fault):
            check.score = float(fault)
    for group in groups:
        if group.level is not None:
            group.level = fit.threshold + GROUP_MARGIN * group.level
    encoding = Encoding(sample.columns, checks, n_features, notable)
    model = TableModel("auto", encoding, fit.model, PENALTY_WEIGHT, fit.threshold)
    model = replace(model, groups=tuple(groups))

    scored = judge(model, Cells(sample.columns, lines, sample.raw))
    is_fault = np.array([isinstance(check, Fault) for check in checks])
    is_ordinary = np.ones(len(sample), bool)
    is_ordinary[scored.findings.rows[is_fault[scored.findings.checks]]] = False
    return model, scored.scores, is_ordinary if is_ordinary.sum() >= 3 else ~np.isnan(scored.scores)


def _lines(encoding: Encoding, sample: Sample) -> Floats:
    """Return the sample as `encoding` reads it, with its checks of whole batches run."""
    lines = np.zeros((encoding.n_lines, len(sample)))
    lines[: len(sample.values)] = sample.values
    cells = Cells(sample.columns, lines, sample.raw)
    for check, line in encoding.lines.items():
        if reader := check.reader(sample.columns):
            read_column([reader], sample.raw[check.column], [lines[line]])
        else:
            lines[line] = check.start()(cells)
    return lines


def _notable(encoding: Encoding, lines: Floats, total_rows: int) -> float:
    """Return the score that few rows pass by chance, however many rows and checks there are.

    Errors gather in a few columns, and chance spreads over all. So the bar rises further only if
    many checks each find a few rows, as in a table of word counts.
    """
    of_degree: Sequence[bool] = [not isinstance(check, Fault) for check in encoding.checks]
    least = np.clip(np.log10(total_rows / CHANCE_FINDINGS), NOTABLE, HIGHEST_BAR)
    _, rows, checks, scores = encoding.rules.run(np.ascontiguousarray(lines), 0, lines.shape[1])
    order = np.argsort(-scores)
    order = order[np.array(of_degree)[checks[order]]]
    worst = order[np.unique(rows[order], return_index=True)[1]]
    allowed = max(0.02 * lines.shape[1], 30)
    for bar in (least + np.arange(0, 6, 0.25)).round(2):
        found = np.bincount(checks[worst[scores[worst] > bar]])
        if np.minimum(found, allowed / 12).sum() <= allowed:
            break
    return float(bar)
