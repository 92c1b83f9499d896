"""The class to whose rows a row's proximities add up highest, however many classes there are."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from isoforest._native._proximity_cells cimport BLOCK, Cells

import numpy as np


@cython.final
cdef class Votes:
    """How many rows of each class each cell holds.

    `codes` has each reference row's class, counted from 0, or -1 for a row that has no vote.
    """

    cdef Cells cells
    cdef const Py_ssize_t[::1] codes
    cdef Py_ssize_t n_classes
    cdef int64_t[::1] start  # (n_cells + 1,): where each cell's classes begin in `held`
    cdef int32_t[:, ::1] held  # a class, and how many of the cell's rows are of it

    def __init__(self, Cells cells, codes):
        if len(codes) != cells.n_reference:
            raise ValueError("each reference row needs a class")
        self.cells, self.codes, self.n_classes = cells, codes, max(codes.max() + 1, 1)
        self.start = np.zeros(cells.n_cells + 1, np.int64)
        most = np.subtract(cells.end, cells.start[: cells.n_cells]).clip(0, self.n_classes).sum()
        self.held = np.zeros((most + 1, 2), np.int32)
        cdef int64_t[::1] place = np.full(self.n_classes, -1, np.int64)  # the latest, in `held`
        cdef int64_t cell, at, code, n_held = 0
        with nogil:
            for cell in range(cells.n_cells):
                for at in range(cells.start[cell], cells.end[cell]):
                    code = self.codes[cells.members[at]]
                    if code < 0:
                        continue
                    if place[code] < self.start[cell]:
                        place[code], self.held[n_held, 0] = n_held, <int32_t>code
                        n_held += 1
                    self.held[place[code], 1] += 1
                self.start[cell + 1] = n_held

    def winners(self, const Py_ssize_t[::1] rows):
        """Return each row's closest class, or -1 if it shares no cell with a row that votes.

        A row does not vote for itself, but a tie goes to its own class, or else to the first.
        """
        cdef Py_ssize_t[::1] out = np.empty(rows.shape[0], np.intp)
        cdef int64_t[::1] tally = np.zeros(self.n_classes, np.int64)
        cdef int32_t[::1] met = np.empty(self.n_classes + 1, np.int32)
        cdef Py_ssize_t i, tree, at, code, own, best, n_met, n_trees = self.cells.n_trees
        cdef int64_t most
        cdef int32_t cell
        with nogil:
            for i in range(rows.shape[0]):
                n_met = 0
                for tree in range(n_trees):
                    cell = self.cells.blocks[tree // BLOCK, rows[i], tree % BLOCK]
                    for at in range(self.start[cell], self.start[cell + 1]):
                        code = met[n_met] = self.held[at, 0]
                        n_met += tally[code] == 0
                        tally[code] += self.held[at, 1]
                own = self.codes[rows[i]] if rows[i] < self.cells.n_reference else -1
                best, most = own, (tally[own] - n_trees if own >= 0 else 0)
                for at in range(n_met):
                    code = met[at]
                    if code != own and (
                        tally[code] > most or (tally[code] == most and code < best != own)
                    ):
                        best, most = code, tally[code]
                    tally[code] = 0
                out[i] = best
        return np.asarray(out)
