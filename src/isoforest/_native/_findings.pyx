"""From all that a row's checks object to, to one finding for each cell that is at fault."""

import numpy as np

from libc.stdlib cimport calloc, free


cdef struct Suspect:  # what is known of one column in the row at hand
    Py_ssize_t check  # that speaks for it, plus 1; 0 for none
    double score
    bint is_own  # whether a check of this cell alone objects
    Py_ssize_t broken  # how many checks of several cells, this among them, object


cdef class Blame:
    """Settles which cell is at fault where a check of several objects.

    It is a cell that is wrong on its own or already blamed, if any. Otherwise it is the one whose
    broken checks most outnumber those that hold, and of equals the first that the check names.
    Where several checks object to one cell, that of the lowest rank speaks.
    """

    cdef Py_ssize_t[::1] starts, suspects, ranks, n_shared

    def __init__(self, suspects, ranks, Py_ssize_t n_columns):
        flat = np.array([column for columns in suspects for column in columns], np.intp)
        sizes = np.array([len(columns) for columns in suspects], np.intp)
        if len(ranks) != len(sizes) or not sizes.all() or ((flat < 0) | (flat >= n_columns)).any():
            raise ValueError("a check names a column that does not exist")
        self.starts, self.suspects = np.append(0, sizes.cumsum()), flat
        self.ranks = np.array(ranks, np.intp)
        self.n_shared = np.bincount(flat[(sizes > 1).repeat(sizes)], minlength=n_columns)

    def settle(
        self, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] checks, const double[::1] scores
    ):
        """Return the rows, checks, columns and scores of the findings among hits sorted by row."""
        cdef Py_ssize_t n = rows.shape[0], first = 0, last, i, j, k, column, n_found = 0
        if not n == checks.shape[0] == scores.shape[0]:
            raise ValueError("the hits differ in length")
        for i in range(n):
            if not 0 <= checks[i] < self.ranks.shape[0]:
                raise IndexError("there is no such check")
        places, found_scores = np.empty((3, n), np.intp), np.empty(n)
        cdef Py_ssize_t[:, ::1] out = places
        cdef double[::1] out_scores = found_scores
        cdef Suspect *cells = <Suspect *>calloc(self.n_shared.shape[0] + 1, sizeof(Suspect))
        cdef Suspect *cell
        if not cells:
            raise MemoryError
        while first < n:
            last = first
            while last < n and rows[last] == rows[first]:
                k = checks[last]
                for j in range(self.starts[k], self.starts[k + 1]):
                    if self.starts[k + 1] - self.starts[k] == 1:
                        cells[self.suspects[j]].is_own = True
                    else:
                        cells[self.suspects[j]].broken += 1
                last += 1
            for i in range(first, last):
                k = checks[i]
                column = self.culprit(k, cells)
                cell = cells + column
                cell.score = max(cell.score, scores[i])
                if not cell.check or self.ranks[k] < self.ranks[cell.check - 1]:
                    cell.check = k + 1
            for i in range(first, last):
                for j in range(self.starts[checks[i]], self.starts[checks[i] + 1]):
                    cell = cells + self.suspects[j]
                    if cell.check:
                        out[0, n_found], out[1, n_found] = rows[i], cell.check - 1
                        out[2, n_found], out_scores[n_found] = self.suspects[j], cell.score
                        n_found += 1
                    cell[0] = Suspect(0, 0.0, False, 0)
            first = last
        free(cells)
        return *places[:, :n_found], found_scores[:n_found]

    cdef Py_ssize_t culprit(self, Py_ssize_t check, const Suspect *cells) noexcept:
        cdef Py_ssize_t j, column, best = self.suspects[self.starts[check]]
        for j in range(self.starts[check], self.starts[check + 1]):
            column = self.suspects[j]
            if cells[column].is_own or cells[column].check:
                return column
            if (
                2 * cells[column].broken - self.n_shared[column]
                > max(2 * cells[best].broken - self.n_shared[best], 0)
                or cells[column].broken == self.n_shared[column]
                and cells[best].broken < self.n_shared[best]
            ):
                best = column
        return best


def strongest(const double[:, :] shares, Py_ssize_t most, double least):
    """Return the rows and columns of each row's `most` greatest shares, the greatest first.

    Those under `least` times the row's greatest are left out, as are any not above 0.
    """
    places = np.empty((2, shares.shape[0] * most), np.intp)
    cdef Py_ssize_t[:, ::1] out = places
    cdef Py_ssize_t row, j, best, k, first, n = 0
    cdef double floor
    for row in range(shares.shape[0]):
        first, floor = n, 0
        while n - first < most:
            best = -1
            for j in range(shares.shape[1]):
                if shares[row, j] > (floor if best < 0 else shares[row, best]):
                    for k in range(first, n):
                        if out[1, k] == j:
                            break
                    else:
                        best = j
            if best < 0:
                break
            out[0, n], out[1, n] = row, best
            floor = max(floor, least * shares[row, best])
            n += 1
    return places[0, :n], places[1, :n]
