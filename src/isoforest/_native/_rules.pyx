"""Runs the rules of a table's checks: see include/isoforest/rules.h."""

import numpy as np

from isoforest._native._cpu import kernel_level

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.float cimport DBL_MAX
from libc.stdlib cimport free, realloc


cdef extern from "isoforest/rules.h" nogil:
    enum:
        ISF_RULE_BLOCK
        ISF_RULE_TERMS
    ctypedef enum isf_rule_kind:
        ISF_MATCH
    ctypedef struct isf_tail:
        double edge, decade, jump
    ctypedef struct isf_rule:
        isf_rule_kind kind
        int line, since, group, gate, n_groups, n_codes, n_terms, gate_is
        const double *first
        const double *second
        int terms[1]
        double weights[1]
        isf_tail low, high
        double knee, negative, stand_in, value, slack, score, wrap, gate_value
    double isf_squash(double x, double knee)
    double isf_tag(double x)
    int isf_lookup_code(isf_rule_kind kind, double value, int n_codes)
    bint isf_run_rule(
        const isf_rule *rule, const double *values, Py_ssize_t stride, int n, double bar,
        double *feature, double *score, int level,
    )

# In the order of isf_rule_kind, with the width of the tables that each needs: 0 for none.
KINDS = {
    "range": 1, "category": None, "time of day": 49, "day of week": 8,
    "equal": 0, "match": 1, "sum": 0, "product": 0, "given": 0,
}


cdef struct Hit:
    Py_ssize_t row, rule
    double score


def squash(const double[:] values, double knee):
    """Return finite `values` on the scale on which a range with this knee sees them."""
    result = np.array(values)
    cdef double[::1] out = result
    cdef Py_ssize_t i
    if knee > 0:
        for i in range(out.shape[0]):
            out[i] = isf_squash(out[i], knee)
    return result


def tags(const double[:] values):
    """Return the short hash by which a match knows each of `values`."""
    return np.array([isf_tag(values[i]) for i in range(values.shape[0])])


def lookup_codes(str kind, const double[:] values, int n_codes):
    """Return where a lookup of this kind finds each of `values` in its tables."""
    result = np.empty(values.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = result
    cdef isf_rule_kind code = <isf_rule_kind><int>list(KINDS).index(kind)
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = isf_lookup_code(code, values[i], n_codes)
    return result


cdef class Rules:
    """Rules laid out for the kernel, with every index checked.

    The first `n_features` give features. A score above `bar` is a hit.
    """

    cdef list tables  # keeps the memory that `rules` point into
    cdef isf_rule *rules
    cdef int n_lines, n_rules, n_features
    cdef double bar

    def __cinit__(self, rules, int n_lines, int n_features, double bar):
        self.tables, self.bar = [], bar
        self.n_lines, self.n_rules, self.n_features = n_lines, len(rules), n_features
        self.rules = <isf_rule *>PyMem_Calloc(len(rules), sizeof(isf_rule))
        if not self.rules:
            raise MemoryError
        if not 0 <= n_features <= len(rules):
            raise ValueError(f"{len(rules)} checks cannot give {n_features} features")
        for k, rule in enumerate(rules):
            self.lay_out(rule, self.rules + <int>k)
            if k < n_features and rule.kind not in list(KINDS)[:4]:
                raise ValueError(f"a rule of the kind {rule.kind} gives no feature")

    def __dealloc__(self):
        PyMem_Free(self.rules)

    cdef lay_out(self, rule, isf_rule *c):
        cdef const double[:, :, ::1] tables
        c.kind, c.n_terms = <isf_rule_kind><int>list(KINDS).index(rule.kind), len(rule.terms)
        c.line, c.since, c.group = rule.line, rule.since, rule.group
        c.gate, c.gate_value, c.gate_is = rule.excuse
        needed = c.line, *rule.terms, *[c.group] * (c.kind == ISF_MATCH)
        lines = *needed, c.since, c.group, c.gate
        if min(needed) < 0 or max(lines) >= self.n_lines or c.n_terms > ISF_RULE_TERMS:
            raise ValueError("a check names a column that does not exist")
        for t, (line, weight) in enumerate(zip(rule.terms, rule.weights, strict=True)):
            c.terms[<int>t], c.weights[<int>t] = line, weight
        c.low.edge, c.low.decade, c.low.jump = rule.low
        c.high.edge, c.high.decade, c.high.jump = rule.high
        c.knee, c.negative, c.stand_in = rule.knee, rule.negative, rule.stand_in
        c.value, c.slack, c.score, c.wrap = rule.value, rule.slack, rule.score, rule.wrap
        if KINDS[rule.kind] != 0:
            self.tables.append(np.array(rule.tables, np.float64, order="C"))
            tables = self.tables[len(self.tables) - 1]
            c.n_groups, c.n_codes = tables.shape[1], tables.shape[2]
            fits = tables.shape[0] == 2 - (c.kind == ISF_MATCH)
            fits = fits and c.n_codes == (KINDS[rule.kind] or c.n_codes)
            if not (fits and c.n_groups and c.n_codes):
                raise ValueError("a check's tables do not match its columns")
            c.first, c.second = &tables[0, 0, 0], &tables[tables.shape[0] - 1, 0, 0]

    def run(self, const double[:, ::1] values, Py_ssize_t start, Py_ssize_t stop):
        """Return the features of rows `start` to `stop`, and the rows, rules and scores of hits.

        `values` is (n_lines, n_rows), and the features are (stop - start, n_features). A row's
        hits come in the order of the rules.
        """
        if values.shape[0] != self.n_lines or not 0 <= start <= stop <= values.shape[1]:
            raise ValueError(f"expected {self.n_lines} lines that reach row {stop}")
        features = np.empty((self.n_features, stop - start))
        cdef double[:, ::1] out = features
        cdef double[ISF_RULE_BLOCK] spare, score
        cdef Hit *hits = NULL
        cdef Hit *larger
        cdef Py_ssize_t first = start, n_hits = 0, room = 0, i
        cdef int k, n, level = kernel_level()
        try:
            with nogil:
                while first < stop:
                    n = min(stop - first, <Py_ssize_t>ISF_RULE_BLOCK)
                    for k in range(self.n_rules):
                        if not isf_run_rule(
                            self.rules + k, &values[0, first], values.shape[1], n, self.bar,
                            &out[k, first - start] if k < self.n_features else &spare[0], score,
                            level,
                        ):
                            continue
                        if n_hits + n > room:
                            room = 2 * (n_hits + n)
                            larger = <Hit *>realloc(hits, room * sizeof(Hit))
                            if not larger:
                                raise MemoryError
                            hits = larger
                        for i in range(n):
                            if score[i] > self.bar:
                                hits[n_hits] = Hit(first + i, k, min(score[i], DBL_MAX))
                                n_hits += 1
                    first += n
            return features.T, *as_arrays(hits, n_hits)
        finally:
            free(hits)

    def run_one(self, const double[::1] values):
        """Return one row's features, and how far its greatest score is above the bar, squashed."""
        if values.shape[0] != self.n_lines:
            raise ValueError(f"expected {self.n_lines} lines, not {values.shape[0]}")
        features = np.empty(self.n_features)
        cdef double[::1] out = features
        cdef double spare, score, worst = self.bar
        cdef int k
        for k in range(self.n_rules):
            if isf_run_rule(
                self.rules + k, &values[0], 1, 1, worst,
                &out[k] if k < self.n_features else &spare, &score, 0,
            ):
                worst = min(score, DBL_MAX)
        return features, isf_squash(worst - self.bar, 1.0)


cdef tuple as_arrays(const Hit *hits, Py_ssize_t n):
    result = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n)
    if not n:
        return result
    cdef Py_ssize_t[::1] rows = result[0], rules = result[1]
    cdef double[::1] scores = result[2]
    cdef Py_ssize_t i
    for i in range(n):
        rows[i], rules[i], scores[i] = hits[i].row, hits[i].rule, hits[i].score
    return result


def add_penalties(
    double[::1] totals, const Py_ssize_t[::1] rows, const double[::1] scores, double bar,
    double weight,
):
    """Add to each row's total `weight` times log(1 + how far its worst hit is above `bar`).

    The hits are sorted by row.
    """
    cdef Py_ssize_t i, n = min(rows.shape[0], scores.shape[0])
    cdef double worst = bar
    for i in range(n):
        worst = max(worst, scores[i])
        if i + 1 == n or rows[i + 1] != rows[i]:
            if not 0 <= rows[i] < totals.shape[0]:
                raise IndexError("a hit lies outside the rows")
            totals[rows[i]] += weight * isf_squash(worst - bar, 1.0)
            worst = bar
