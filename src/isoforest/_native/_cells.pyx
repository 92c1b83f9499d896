"""Reads numbers and times as people write them. Single cells and whole columns share this code.

A cell becomes one float: its value (for a time, seconds since 1970 in UTC), NaN if it is blank, or
infinity if it cannot be read.
"""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, NAN, fabs, isfinite, rint
from libc.stdint cimport int32_t, int64_t, uint8_t

ctypedef fused offset_t:
    int32_t
    int64_t

cdef extern from "isoforest/cell_text.h" nogil:
    ctypedef struct isf_word:
        isf_text text
        double meaning
    bint isf_fold(const char *cell, size_t size, isf_text *text)
    bint isf_is_blank(const isf_text *text)
    bint isf_is_currency(const isf_text *text)
    bint isf_same_text(const isf_text *a, const isf_text *b)
    double isf_read_number(const isf_text *text, char decimal, isf_text *unit)
    double isf_read_plain_number(const char *cell, size_t size, char decimal)
    double isf_convert(double number, double factor)

cdef extern from "isoforest/cell_time.h" nogil:
    ctypedef enum isf_date_order:
        pass
    ctypedef struct isf_time_style:
        isf_date_order order
        int first_year
        bint strict
        int n_words
        const isf_word *words
    double isf_read_iso_time(const char *cell, size_t size)
    double isf_read_time(const isf_text *text, const isf_time_style *style)
    double isf_read_duration(const isf_text *text, int lead)
    double isf_date_seconds(int year, int month, int day)

cdef object EPOCH = datetime(1970, 1, 1), EPOCH_UTC = datetime(1970, 1, 1, tzinfo=UTC)
cdef int MOST_WORDS = 2000
cdef tuple TRUTHS = (bool, np.bool_)
cdef object MICROSECOND = timedelta(microseconds=1)


cdef bint fold(str cell, isf_text *text) except -1:
    cdef Py_ssize_t size
    cdef const char *utf8
    try:
        utf8 = PyUnicode_AsUTF8AndSize(cell, &size)
    except UnicodeEncodeError:
        return False
    return isf_fold(utf8, size, text)


cpdef bint is_missing(cell) except -1:
    """Return whether `cell` is None, or a NaN, NaT or NA of any library."""
    if cell is None:
        return True
    same = cell == cell
    # pandas' NA is neither equal nor unequal to itself.
    return not same if isinstance(same, TRUTHS) else same is cell


def unit_of(str cell, str decimal):
    """Return what is written around the number in `cell`, or None if it holds no number."""
    cdef isf_text text, unit
    if not fold(cell, &text) or not isfinite(isf_read_number(&text, ord(decimal), &unit)):
        return None
    return (<char *>unit.at)[:unit.size].decode(errors="replace")


cdef class Words:
    """Pairs of a word and what it stands for."""

    cdef isf_word *at
    cdef int n

    def __cinit__(self, pairs):
        if len(pairs) > MOST_WORDS:
            raise ValueError("a column has too many words of its own")
        self.at = <isf_word *>PyMem_Malloc(len(pairs) * sizeof(isf_word))
        if self.at == NULL:
            raise MemoryError
        for _, (word, meaning) in zip(range(len(pairs)), pairs):
            self.at[self.n].meaning = meaning
            if not fold(word, &self.at[self.n].text) or not isfinite(meaning):
                raise ValueError(f"{word!r} cannot stand for {meaning!r}")
            self.n += 1

    def __dealloc__(self):
        PyMem_Free(self.at)


cdef class Reader:
    """What every reader of cells does."""

    takes_numbers = False  # whether `read_numbers` suits it

    def __init__(self, blank_words=()):
        if len(blank_words) > MOST_BLANK_WORDS:
            raise ValueError("a column has too many words for a blank")
        self.n_blank_words = 0
        for word in blank_words:
            self.n_blank_words += fold(word, &self.blank_words[self.n_blank_words])

    cdef double from_text(self, const isf_text *text) noexcept nogil:
        return INFINITY

    cdef double from_number(self, double number) noexcept nogil:
        return number

    cdef double from_object(self, cell) except? -1:
        try:
            return self.from_number(float(cell))
        except (TypeError, ValueError, OverflowError):
            return INFINITY

    cdef double from_utf8(self, const char *cell, size_t size) noexcept nogil:
        cdef isf_text text
        if not isf_fold(cell, size, &text):
            return INFINITY
        cdef double value = self.from_text(&text)
        cdef int k
        if value != INFINITY:
            return value
        for k in range(self.n_blank_words):
            if isf_same_text(&text, &self.blank_words[k]):
                return NAN
        return NAN if isf_is_blank(&text) else INFINITY

    cpdef double read(self, cell) except? -1:
        """Read one Python value."""
        cdef Py_ssize_t size
        cdef const char *utf8
        if type(cell) is float:
            return self.from_number(cell)
        if isinstance(cell, str):
            try:
                utf8 = PyUnicode_AsUTF8AndSize(cell, &size)
            except UnicodeEncodeError:
                return INFINITY
            return self.from_utf8(utf8, size)
        return NAN if is_missing(cell) else self.from_object(cell)

    def read_all(self, cells, double[::1] out):
        """Read a sequence of Python values."""
        cdef Py_ssize_t i
        if len(cells) != out.shape[0]:
            raise ValueError("the columns differ in length")
        for i, cell in zip(range(out.shape[0]), cells):
            out[i] = self.read(cell)

    def read_numbers(self, const double[:] numbers, double[::1] out):
        """Read a column of floats."""
        cdef Py_ssize_t i
        if numbers.shape[0] != out.shape[0]:
            raise ValueError("the column and its output differ in length")
        with nogil:
            for i in range(out.shape[0]):
                out[i] = self.from_number(numbers[i])

    def read_utf8(self, const offset_t[::1] offsets, const uint8_t[::1] data, double[::1] out):
        """Read a column in Arrow's layout: cell i is `data[offsets[i] : offsets[i + 1]]`."""
        cdef Py_ssize_t i
        cdef int64_t start, stop
        if offsets.shape[0] != out.shape[0] + 1:
            raise ValueError("the column and its output differ in length")
        with nogil:
            for i in range(out.shape[0]):
                start, stop = offsets[i], offsets[i + 1]
                if not 0 <= start <= stop <= data.shape[0]:
                    raise ValueError("a cell lies outside the column's text")
                if start == stop:
                    out[i] = NAN
                else:
                    out[i] = self.from_utf8(<const char *>&data[start], stop - start)


cdef Words NO_WORDS = Words(())


cdef inline bint is_dash(const isf_text *text) noexcept nogil:
    """Whether a cell has a dash and no digit, as "$ -" has."""
    cdef int k, n_dashes = 0
    for k in range(text.size):
        if c"0" <= text.at[k] <= c"9":
            return False
        n_dashes += text.at[k] == c"-"
    return n_dashes == 1


cdef class NumberReader(Reader):
    """Reads the cells of a `NumberColumn`, which explains the settings.

    A column without a unit takes any currency sign. Durations become seconds.
    """

    takes_numbers = True
    cdef char decimal
    cdef isf_text unit
    cdef Words others
    cdef int lead
    cdef bint dashes

    def __cinit__(self):
        self.others = NO_WORDS

    def __init__(
        self, str decimal, str unit, blank_words=(), other_units=(), int lead=0, bint dashes=False
    ):
        Reader.__init__(self, blank_words)
        if decimal not in (".", ",") or not fold(unit, &self.unit):
            raise ValueError(f"cannot read numbers with the mark {decimal!r} and the unit {unit!r}")
        if lead not in (0, 60, 3600):
            raise ValueError(f"a duration cannot start with a count of {lead} seconds")
        self.decimal, self.lead, self.dashes = ord(decimal), lead, dashes
        if other_units:
            self.others = Words(other_units)

    cdef double from_utf8(self, const char *cell, size_t size) noexcept nogil:
        cdef double number = isf_read_plain_number(cell, size, self.decimal)
        return Reader.from_utf8(self, cell, size) if number == INFINITY else number

    cdef double from_text(self, const isf_text *text) noexcept nogil:
        cdef isf_text unit
        cdef double number = isf_read_number(text, self.decimal, &unit)
        cdef int k
        if number == INFINITY and self.dashes and unit.size and is_dash(text):
            number = 0
        if unit.size == 0 or isf_same_text(&unit, &self.unit):
            return number
        for k in range(self.others.n):
            if number != INFINITY and isf_same_text(&unit, &self.others.at[k].text):
                return isf_convert(number, self.others.at[k].meaning)
        if self.unit.size == 0 and isf_is_currency(&unit):
            return number
        return isf_read_duration(text, self.lead) if self.lead else INFINITY

    cdef double from_object(self, cell) except? -1:
        if isinstance(cell, np.timedelta64):
            cell = cell.astype("m8[us]").item()
        if self.lead and isinstance(cell, time):
            cell = datetime.combine(EPOCH, cell, None) - EPOCH
        if isinstance(cell, timedelta):
            return <double>(cell // MICROSECOND) / 1e6
        return Reader.from_object(self, cell)


cdef inline double unix_seconds(double count) noexcept nogil:
    """Tell seconds from milliseconds, microseconds and nanoseconds by their size."""
    if fabs(count) < 1e11:
        return count
    return count / (1e3 if fabs(count) < 1e14 else 1e6 if fabs(count) < 1e17 else 1e9)


cdef inline double clock_seconds(double number) noexcept nogil:
    """Read 93000 as half past nine."""
    if not 0 <= number <= 240000 or number != rint(number):
        return number if number != number else INFINITY
    cdef int digits = <int>number
    if digits // 100 % 100 > 59 or digits % 100 > 60:
        return INFINITY
    return digits // 10000 * 3600 + digits // 100 % 100 * 60 + digits % 100


cdef class TimeReader(Reader):
    """Reads the cells of a `TimeColumn`, which explains the settings.

    A time without a zone counts as UTC, and one without a date is on 1970-01-01.
    """

    takes_numbers = True
    cdef isf_time_style style
    cdef Words words
    cdef bint unix_time
    cdef int clock
    cdef double per_second

    def __init__(
        self, day_first, bint unix_time=False, blank_words=(), bint strict=False, words=(),
        int clock=0, int first_year=1969, double per_second=0,
    ):
        Reader.__init__(self, blank_words)
        if clock not in (0, 4, 6) or any(month not in range(13) for _, month in words):
            raise ValueError("a column's clock or months are not valid")
        self.unix_time, self.clock, self.words = unix_time, clock, Words(words)
        self.per_second = per_second
        self.style.order = <isf_date_order><int>(False, True, None).index(day_first)
        self.style.strict, self.style.first_year = strict, first_year
        self.style.n_words, self.style.words = self.words.n, self.words.at

    cdef double from_utf8(self, const char *cell, size_t size) noexcept nogil:
        cdef double seconds = isf_read_iso_time(cell, size)
        return Reader.from_utf8(self, cell, size) if seconds == INFINITY else seconds

    cdef double from_text(self, const isf_text *text) noexcept nogil:
        cdef isf_text unit
        cdef double number, seconds = isf_read_time(text, &self.style)
        if seconds != INFINITY:
            return seconds
        number = isf_read_number(text, c".", &unit)
        return self.from_number(number) if unit.size == 0 else INFINITY

    cdef double from_number(self, double number) noexcept nogil:
        """Tell the ways of writing a time as one number apart by their size."""
        cdef int digits
        if self.clock:
            return clock_seconds(number if self.clock == 6 else 100 * number)
        if self.unix_time:
            return number / self.per_second if self.per_second >= 1 else unix_seconds(number)
        if 1e4 <= number < 1e5:  # a spreadsheet's days since 1899-12-30
            return rint((number - 25569) * 86400)
        if 1.8e7 <= number < 2.3e7:  # 20240131
            digits = <int>number
            return isf_date_seconds(digits // 10000, digits // 100 % 100, digits % 100)
        if 1.8e11 <= number < 2.3e11:  # 202401310930
            return self.from_number(100 * number)
        if 1.8e13 <= number < 2.3e13:  # 20240131093000
            digits = <int>(<int64_t>number % 1000000)
            return self.from_number(<int64_t>number // 1000000) + clock_seconds(digits)
        return unix_seconds(number)

    cdef double from_object(self, cell) except? -1:
        if isinstance(cell, np.datetime64):
            return <double>int(cell.astype("M8[us]").astype(np.int64)) / 1e6
        if isinstance(cell, time):
            cell = datetime.combine(EPOCH, cell)
        if isinstance(cell, datetime):
            since = cell - (EPOCH if cell.utcoffset() is None else EPOCH_UTC)
            return <double>(since // MICROSECOND) / 1e6
        if isinstance(cell, date):
            return isf_date_seconds(cell.year, cell.month, cell.day)
        return Reader.from_object(self, cell)


def read_row(list readers, tuple keys, row, double[::1] out):
    """Read the cell of a mapping under each of `keys`, and tell whether all were readable.

    A key that is None leaves its place in `out` as it is.
    """
    cdef Py_ssize_t i
    cdef bint is_readable = True
    if not len(readers) == len(keys) <= out.shape[0]:
        raise ValueError("each reader needs a key and a place")
    for i in range(len(keys)):
        if keys[i] is not None:
            out[i] = (<Reader?>readers[i]).read(row[keys[i]])
            is_readable &= out[i] != INFINITY
    return is_readable
