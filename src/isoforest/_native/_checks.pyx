"""Runs a table model's checks: see include/isoforest/checks.h."""

import numpy as np

from isoforest._native._cpu import kernel_level

from cpython.mem cimport PyMem_Calloc, PyMem_Free

cdef extern from "isoforest/checks.h" nogil:
    ctypedef enum isf_check_kind:
        ISF_RANGE
    ctypedef struct isf_tail:
        double edge, decade, jump
    ctypedef struct isf_check:
        isf_check_kind kind
        int column, since, group, n_groups, n_codes
        const double *centres
        const double *scales
        const double *features
        const double *surprises
        isf_tail low, high
        double knee, negative, blank, unreadable, stand_in
    ctypedef struct isf_check_job:
        const isf_check *checks
        int n_checks, n_features
        double notable
        Py_ssize_t n_rows
        const double *values
        double *features
        double *surprises
        double *penalties
    double isf_squash(double x, double knee)
    int isf_lookup_code(isf_check_kind kind, double value, int n_codes)
    void isf_run_checks(const isf_check_job *job, int level)

KINDS = ("range", "category", "time of day", "day of week")  # in the order of isf_check_kind


def squash(const double[:] values, double knee):
    """Return finite `values` on the scale on which a range check with this knee sees them."""
    result = np.array(values)
    cdef double[::1] out = result
    cdef Py_ssize_t i
    if knee > 0:
        for i in range(out.shape[0]):
            out[i] = isf_squash(out[i], knee)
    return result


def lookup_codes(str kind, const double[:] values, int n_codes):
    """Return where a lookup of this kind finds each of `values` in its tables."""
    result = np.empty(values.shape[0], np.intc)
    cdef int[::1] out = result
    cdef isf_check_kind code = KINDS.index(kind)
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = isf_lookup_code(code, values[i], n_codes)
    return result


cdef const double *start_of(table) except NULL:
    cdef const double[::1] flat = table.reshape(-1, order="A")
    return &flat[0]


cdef class Checker:
    """Checks laid out for the kernel. `Encoding` has verified their indices and shapes."""

    cdef tuple owners  # of the tables that `checks` points into
    cdef isf_check *checks
    cdef int n_columns, n_checks, n_features
    cdef double notable

    def __cinit__(self, tuple checks, int n_columns, int n_features, double notable):
        self.owners, self.notable = checks, notable
        self.n_columns, self.n_checks, self.n_features = n_columns, len(checks), n_features
        self.checks = <isf_check *>PyMem_Calloc(len(checks), sizeof(isf_check))
        if not self.checks:
            raise MemoryError
        cdef isf_check *c = self.checks
        for check in checks:
            c.kind = KINDS.index(check.kind)
            c.column, c.since, c.group = check.column, check.since, check.group
            if c.kind == ISF_RANGE:
                c.n_groups = len(check.centres)
                c.centres, c.scales = start_of(check.centres), start_of(check.scales)
                c.low.edge, c.low.decade, c.low.jump = check.low
                c.high.edge, c.high.decade, c.high.jump = check.high
                c.knee, c.negative, c.stand_in = check.knee, check.negative, check.stand_in
                c.blank, c.unreadable = check.blank, check.unreadable
            else:
                c.n_groups, c.n_codes = check.features.shape
                c.features, c.surprises = start_of(check.features), start_of(check.surprises)
            c += 1

    def __dealloc__(self):
        PyMem_Free(self.checks)

    def run(self, const double[:, ::1] values, bint with_surprises):
        """Return the features, the surprises (or None) and the penalties of some rows.

        `values` is (n_columns, n_rows). The matrices returned have a row for each row.
        """
        cdef Py_ssize_t n_rows = values.shape[1]
        if values.shape[0] != self.n_columns:
            raise ValueError(f"expected {self.n_columns} columns, not {values.shape[0]}")
        cdef Py_ssize_t n_results = 1 + self.n_features + with_surprises * self.n_checks
        results = np.empty((n_results, n_rows))
        cdef double[:, ::1] out = results
        cdef isf_check_job job = isf_check_job(
            self.checks, self.n_checks, self.n_features, self.notable, n_rows,
            NULL, NULL, NULL, NULL,
        )
        cdef int level = kernel_level()
        if n_rows:
            job.values, job.penalties, job.features = &values[0, 0], &out[0, 0], &out[1, 0]
            if with_surprises:
                job.surprises = &out[1 + self.n_features, 0]
            with nogil:
                isf_run_checks(&job, level)
        surprises = results[1 + self.n_features:].T if with_surprises else None
        return results[1:1 + self.n_features].T, surprises, results[0]

    def run_one(self, list values):
        """Return the features and the penalty of one row."""
        if len(values) != self.n_columns:
            raise ValueError(f"expected {self.n_columns} columns, not {len(values)}")
        space = np.empty(self.n_features + self.n_columns)
        cdef double[::1] at = space
        cdef double penalty = 0
        cdef Py_ssize_t i
        for i in range(self.n_columns):
            at[self.n_features + i] = values[i]
        cdef isf_check_job job = isf_check_job(
            self.checks, self.n_checks, self.n_features, self.notable, 1,
            &at[self.n_features], &at[0], NULL, &penalty,
        )
        isf_run_checks(&job, 0)
        return space[:self.n_features], penalty
