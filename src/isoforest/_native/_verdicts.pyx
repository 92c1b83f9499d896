"""Fits the nodes' shifts to verdicts. model/correction.py explains the method."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np

from isoforest._matrix cimport address, checked_address
from isoforest._native._nodes cimport Nodes
from isoforest._native._random cimport below

cdef extern from "isoforest/exact_math.h" nogil:
    double isf_log(double x)

cdef struct Term:  # of a node
    double freedom  # the prior variance of its shift
    double shift  # what it adds to each row that passes it

cdef struct Verdict:
    double sign  # 1 if the row is real, -1 if it is fine
    double shortfall  # how far it has to move that way
    double miss  # how much of that was left when it was last seen
    double freedom  # summed over its nodes
    double pull, most_pull  # its dual variable, and the bound on that
    int64_t start, stop  # its nodes' place in `passed`


@cython.final
cdef class Solver:
    """Dual coordinate descent, whose sums run in a fixed order.

    `passed` and `indptr` are the rows' paths, from `Forest.paths`. `wanted` is each row's move.
    """

    cdef Nodes nodes
    cdef object arrays  # what the pointers point into
    cdef Term* terms
    cdef Verdict* verdicts
    cdef const int32_t* passed
    cdef int64_t n_verdicts
    cdef double noise
    cdef uint64_t random

    def __cinit__(self, Nodes nodes not None, passed, indptr, real, wanted, noise, most_pull):
        cdef int64_t i, at, n = len(real)
        self.nodes, self.n_verdicts, self.noise = nodes, n, noise
        self.arrays = np.zeros((nodes.n_nodes, 2)), np.zeros(n * sizeof(Verdict), np.uint8), passed
        self.terms = <Term*>address(self.arrays[0])
        self.verdicts = <Verdict*>address(self.arrays[1])
        cdef const int64_t* first = <int64_t*>checked_address(indptr, np.int64, (n + 1,), "indptr")
        self.passed = <int32_t*>checked_address(passed, np.int32, (first[n],), "passed")
        cdef const uint8_t* is_real = <uint8_t*>checked_address(real, np.bool_, (n,), "real")
        cdef const double* move = <double*>checked_address(wanted, np.float64, (n,), "wanted")
        self.weigh_nodes()
        cdef Verdict* v
        for i in range(n):
            v = &self.verdicts[i]
            v.sign, v.start, v.stop = 1 if is_real[i] else -1, first[i], first[i + 1]
            v.shortfall = v.sign * move[i]
            v.most_pull = most_pull * max(v.shortfall, 1)
            for at in range(v.start, v.stop):
                v.freedom += self.terms[self.passed[at]].freedom

    cdef void weigh_nodes(self) noexcept:
        """A rare node says more. The freedoms that a training row passes add up to 1 on average."""
        cdef Nodes nodes = self.nodes
        cdef int64_t tree, node
        cdef double n_rows, rarity, total = 0
        for tree in range(nodes.n_trees):
            n_rows = nodes.count[nodes.tree_start[tree]]
            for node in range(nodes.tree_start[tree], nodes.tree_start[tree + 1]):
                rarity = isf_log(max(n_rows / nodes.count[node], 1))
                self.terms[node].freedom = rarity * sqrt(rarity)
                total += self.terms[node].freedom * nodes.count[node] / n_rows
        for node in range(nodes.n_nodes if total else 0):
            self.terms[node].freedom /= total

    def sweep(self):
        """Improve each verdict once, in a random order, and return the furthest that one moved."""
        cdef double furthest = 0
        cdef int64_t i, other
        with nogil:
            for i in range(self.n_verdicts):
                other = i + below(&self.random, self.n_verdicts - i)
                self.verdicts[i], self.verdicts[other] = self.verdicts[other], self.verdicts[i]
                furthest = max(furthest, self.improve(&self.verdicts[i]))
        return furthest

    cdef inline double improve(self, Verdict* v) noexcept nogil:
        cdef Term* terms = self.terms
        cdef const int32_t* passed = self.passed
        cdef double[4] moved = [0, 0, 0, 0]  # four sums, so that none waits for the one before
        cdef int64_t at, lane, whole = v.stop - (v.stop - v.start) % 4
        for at in range(v.start, whole, 4):
            for lane in range(4):
                moved[lane] += terms[passed[at + lane]].shift
        for at in range(whole, v.stop):
            moved[0] += terms[passed[at]].shift
        v.miss = v.shortfall - v.sign * (moved[0] + moved[1] + moved[2] + moved[3])
        cdef double pull = v.pull + (v.miss - self.noise * v.pull) / (v.freedom + self.noise)
        pull = min(max(pull, 0), v.most_pull)
        cdef double step = v.sign * (pull - v.pull)
        v.pull = pull
        if step:
            for at in range(v.start, v.stop):
                terms[passed[at]].shift += step * terms[passed[at]].freedom
        return fabs(step) * v.freedom

    def mean_miss(self, bint real):
        """Return by how much the verdicts of one kind fall short on average."""
        cdef double total = 0
        cdef int64_t i, n = 0
        for i in range(self.n_verdicts):
            if (self.verdicts[i].sign > 0) == real:
                total += max(self.verdicts[i].miss, 0)
                n += 1
        return total / max(n, 1)

    def totals(self):
        """Return, for each node, the sum of the shifts from its root down to it."""
        cdef Nodes nodes = self.nodes
        out = self.arrays[0][:, 1].copy()
        cdef double* total = <double*>address(out)
        cdef int64_t tree, node, child
        for tree in range(nodes.n_trees):
            for node in range(nodes.tree_start[tree], nodes.tree_start[tree + 1]):
                if nodes.feature[node] >= 0 and nodes.depth[node] >= 0:
                    child = nodes.tree_start[tree] + nodes.left[node]
                    total[child] += total[node]
                    total[child + 1] += total[node]
        return out
