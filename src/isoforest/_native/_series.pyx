"""Sorts readings into series, fits them and judges them: see include/isoforest/series*.h."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isfinite
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

import numpy as np

from isoforest._matrix cimport address

FEWEST, SHORT = ISF_FEWEST, ISF_SHORT
N_SEASONS, N_PARTS, N_CLOCKS = ISF_SEASONS, ISF_PARTS, ISF_CLOCKS
RHYTHM = np.dtype([(name, "f8") for name in ("first", "last", "step", "shift", "silence")])
# The first fields of isf_course, and the rest without their names.
_NAMED = (
    "count", "power", "knee", "lowest", "slope", "centre", "gain", "bend", "pull", "memory",
    "noise", "grain", "leak",
)
COURSE = np.dtype(
    [(name, "f8") for name in _NAMED] + [("rest", "f8", sizeof(isf_course) // 8 - len(_NAMED))]
)
EVENT = np.dtype(
    [(name, "i8") for name in ("row", "column", "kind", "readings", "lasting")]
    + [(name, "f8") for name in "entity start end value expected low high surprise step".split()]
)
assert RHYTHM.itemsize == sizeof(isf_rhythm) and EVENT.itemsize == sizeof(isf_event)

cdef object empty = np.empty, FLOAT = np.dtype("f4"), DOUBLE = np.dtype("f8")
cdef object INT = np.dtype("i4"), LONG = np.dtype("i8")


def local_times(int clock, const double[:] times):
    """Return what a clock that keeps summer time shows, but for its zone."""
    return np.array([isf_local_time(clock, isf_clip(time, 1e12)) for time in times])


cdef inline int64_t place_of(const double* keys, int64_t count, double key) noexcept nogil:
    """Return the index of the last of sorted `keys` that is not above `key`, or else 0."""
    cdef int64_t at = 0, half
    while count > 1:
        half = count // 2
        at += half * (keys[at + half] <= key)
        count -= half
    return at


@cython.final
cdef class Readings:
    """A table's rows by entity, and then by time and value, so that their order does not matter.

    The rows of `keys[e]` are `order[starts[e] : starts[e + 1]]`. Those with no entity, or with no
    time from `earliest` to `latest`, are left out, and so an entity may have none.
    """

    cdef readonly object keys, starts, order
    cdef readonly int64_t longest
    cdef const double[:] time
    cdef const double[:, :] values
    cdef int64_t n_entities
    cdef double* key
    cdef int64_t* start
    cdef int64_t* rows

    def __cinit__(self, entity, time, values, double earliest, double latest):
        self.time, self.values = time, values
        cdef int64_t i, e = 0, n = self.time.shape[0]
        cdef bint named = entity is not None
        cdef const double[:] entities
        if named:
            entities = entity
        if self.values.shape[1] != n or (named and entities.shape[0] != n):
            raise ValueError("the entities, times and values differ in length")
        if named and n > 1:
            self.keys = np.unique(entity)
            self.keys = self.keys[~np.isnan(self.keys)]
        else:
            self.keys = empty(1, DOUBLE)
            (<double*>address(self.keys))[0] = entities[0] if named and n else 0
        self.n_entities = len(self.keys)
        self.starts, self.order = empty(self.n_entities + 1, LONG), empty(n, LONG)
        self.key, self.start = <double*>address(self.keys), <int64_t*>address(self.starts)
        self.rows = <int64_t*>address(self.order)
        memset(self.start, 0, (self.n_entities + 1) * sizeof(int64_t))
        if self.n_entities == 0:
            return
        groups = empty(n, INT)
        cdef int32_t* group = <int32_t*>address(groups)
        with nogil:
            for i in range(n):
                if named and entities[i] != self.key[e]:
                    e = place_of(self.key, self.n_entities, entities[i])
                group[i] = -1
                if earliest <= self.time[i] <= latest and (not named or entities[i] == self.key[e]):
                    group[i] = e
                    self.start[e] += 1
            for e in range(self.n_entities):
                self.longest = max(self.longest, self.start[e])
            for e in range(1, self.n_entities):
                self.start[e] += self.start[e - 1]
            self.start[self.n_entities] = self.start[self.n_entities - 1]
            for i in range(n - 1, -1, -1):
                if group[i] >= 0:
                    self.start[group[i]] -= 1
                    self.rows[self.start[group[i]]] = i
        del groups
        for e in range(self.n_entities):
            if not self.is_sorted(e):
                self.sort(e, time, values)

    cdef bint is_sorted(self, int64_t e) noexcept:
        cdef int64_t i
        for i in range(self.start[e] + 1, self.start[e + 1]):
            if self.time[self.rows[i]] <= self.time[self.rows[i - 1]]:
                return False
        return True

    cdef sort(self, int64_t e, time, values):
        rows = self.order[self.start[e] : self.start[e + 1]]
        times = time[rows]
        ranks = times.argsort()
        rows[:], times = rows[ranks], times[ranks]
        same = times[1:] == times[: len(times) - 1]
        if same.any():
            tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
            rows[tied] = rows[tied][np.lexsort((*values[:, rows[tied]], times[tied]))]

    cdef inline int64_t count(self, int64_t e) noexcept nogil:
        return self.start[e + 1] - self.start[e]

    cdef inline double value(self, int64_t column, int64_t row) noexcept nogil:
        cdef double value = self.values[column, row]
        return isf_clip(value, ISF_HUGE) if isfinite(value) else NAN


@cython.final
cdef class Kernel:
    """A model's arrays, which timeseries/model.py describes and has checked."""

    cdef object arrays
    cdef int64_t n_entities, n_columns
    cdef int clock
    cdef const double* keys
    cdef const double* open
    cdef isf_rhythm* rhythms
    cdef isf_course* courses
    cdef const int32_t* sizes
    cdef const int64_t* offsets
    cdef const float* floats

    def __cinit__(self, keys, rhythms, courses, sizes, floats, open_hours, int clock):
        offsets = np.append(0, sizes.sum(axis=2, dtype=LONG).cumsum())
        self.arrays = keys, rhythms, courses, sizes, floats, open_hours, offsets
        self.n_entities, self.n_columns, self.clock = len(keys), courses.shape[1], clock
        self.keys, self.open = <double*>address(keys), <double*>address(open_hours)
        self.rhythms, self.courses = <isf_rhythm*>address(rhythms), <isf_course*>address(courses)
        self.sizes, self.offsets = <int32_t*>address(sizes), <int64_t*>address(offsets)
        self.floats = <float*>address(floats)

    cdef inline int64_t find(self, double key) noexcept nogil:
        """Return an entity's row in the arrays. The last is for all that were not fitted."""
        cdef int64_t at = place_of(self.keys, self.n_entities, key)
        return at if self.n_entities and self.keys[at] == key else self.n_entities

    cdef inline void bind(self, isf_series* s, int64_t entity, int64_t column) noexcept nogil:
        cdef int64_t at = entity * self.n_columns + column
        s.rhythm, s.course, s.clock = self.rhythms + entity, self.courses + at, self.clock
        isf_bind(s, self.sizes + at * ISF_PARTS, self.floats + self.offsets[at])

    def judge(self, Readings readings, dict states, double until):
        """Return the first four arrays of a `Judged` as one, and then its other two.

        `states` holds what each entity carries from call to call, or is None. An entity whose rows
        stop long before `until` has fallen silent.
        """
        cdef int64_t e, i, n = readings.time.shape[0], cells = self.n_columns * n
        if readings.values.shape[0] != self.n_columns:
            raise ValueError(f"expected {self.n_columns} columns, not {readings.values.shape[0]}")
        verdicts, event = empty((4, self.n_columns, n), FLOAT), empty((self.n_columns, n), INT)
        scratch = empty(2 * readings.longest, DOUBLE)
        cdef float* out = <float*>address(verdicts)
        cdef int32_t* event_out = <int32_t*>address(event)
        cdef double* buffer = <double*>address(scratch)
        for i in range(cells):
            out[i], out[cells + i], out[2 * cells + i], out[3 * cells + i] = 0, NAN, NAN, NAN
            event_out[i] = -1
        cdef isf_job job
        cdef void* carried
        cdef bint done
        memset(&job, 0, sizeof(job))
        try:
            for e in range(readings.n_entities):
                if readings.count(e) == 0:
                    continue
                state = None if states is None else states.get(readings.key[e])
                if state is None:
                    state = bytearray(sizeof(Watch) + 2 * self.n_columns * sizeof(isf_track))
                    if states is not None:
                        states[readings.key[e]] = state
                carried = address(state)
                with nogil:
                    done = self.judge_entity(
                        readings, e, <Watch*>carried, until, &job, out, event_out, buffer
                    )
                if not done:
                    raise MemoryError
                PyErr_CheckSignals()
            events = empty(job.events.count, EVENT)
            if job.events.count:
                memcpy(address(events), job.events.items, job.events.count * sizeof(isf_event))
        finally:
            free(job.marks.items)
            free(job.events.items)
        return verdicts, event, events

    cdef bint judge_entity(
        self, Readings readings, int64_t e, Watch* watch, double until, isf_job* job, float* out,
        int32_t* event, double* buffer
    ) noexcept nogil:
        cdef int64_t i, column, n = readings.time.shape[0], cells = self.n_columns * n
        cdef int64_t entity = self.find(readings.key[e]), count = readings.count(e)
        cdef isf_track* tracks = <isf_track*>(watch + 1)
        cdef isf_series s
        job.n, job.entity, job.rows = count, readings.key[e], readings.rows + readings.start[e]
        job.time, job.value = buffer, buffer + count
        for i in range(count):
            buffer[i] = readings.time[job.rows[i]]
        for column in range(self.n_columns - 1, -1, -1):  # the first last, for the silences
            for i in range(count):
                buffer[count + i] = readings.value(column, job.rows[i])
            job.column, job.event, job.surprise = column, event + column * n, out + column * n
            job.expected = job.surprise + cells
            job.low, job.high = job.expected + cells, job.expected + 2 * cells
            self.bind(&s, entity, column)
            if not isf_judge(&s, tracks + 2 * column, job):
                return False

        cdef const isf_rhythm* rhythm = self.rhythms + entity
        cdef bint unseen = entity == self.n_entities
        cdef int64_t warm = ISF_WARM_UP if unseen else 1
        cdef int later = 0
        for i in range(count):
            later = unseen or buffer[i] > rhythm.last
            if watch.seen[later] >= warm and not isf_judge_gap(
                rhythm, self.open, job, i, watch.latest[later], buffer[i], False
            ):
                return False
            if watch.seen[later] == 0 or buffer[i] > watch.latest[later]:
                watch.latest[later] = buffer[i]
            watch.seen[later] += 1
        if watch.seen[later] < warm or not until > buffer[count - 1]:
            return True
        return isf_judge_gap(rhythm, self.open, job, count - 1, buffer[count - 1], until, True)


# What an entity carries besides two tracks for each column: within the fitted span, and after it.
cdef struct Watch:
    double latest[2]
    int64_t seen[2]


@cython.final
cdef class Fitter:
    """The steps of a fit, which timeseries/fitting.py takes in turn. Entities go by their index."""

    cdef Readings readings
    cdef isf_work* work
    cdef object scratch
    cdef double[:, ::1] votes  # by column, for isf_fit_motion

    def __cinit__(self, Readings readings):
        cdef int64_t n = readings.longest
        self.readings, self.scratch = readings, empty(6 * n + 3 * n // 8 + 1, DOUBLE)
        self.votes = np.zeros((readings.values.shape[0], ISF_MOTIONS))
        cdef double* first = <double*>address(self.scratch)
        cdef isf_work* w = <isf_work*>calloc(1, sizeof(isf_work))
        if not w:
            raise MemoryError
        self.work = w
        w.time, w.value, w.local, w.y = first, first + n, first + 2 * n, first + 3 * n
        w.rest, w.spare, w.slot = first + 4 * n, first + 5 * n, <int16_t*>(first + 6 * n)
        w.fold = <int8_t*>(w.slot + n)

    def __dealloc__(self):
        free(self.work)

    cdef int64_t load(self, int64_t e, int64_t column, int64_t most) noexcept nogil:
        """Fill the workspace with up to `most` of an entity's readings; column -1 is its times."""
        cdef int64_t i, row, n = 0
        cdef int64_t first = self.readings.start[e]
        for i in range(first, first + min(self.readings.count(e), most)):
            row = self.readings.rows[i]
            self.work.time[n] = self.readings.time[row]
            self.work.value[n] = self.readings.value(column, row) if column >= 0 else 0
            n += self.work.value[n] == self.work.value[n]
        self.work.n = n
        return n

    def rhythms(self, const double[::1] open_hours):
        """Return each entity's rhythm. The step is 0 for one that has too few times."""
        rhythms = np.zeros(self.readings.n_entities, RHYTHM)
        cdef isf_rhythm* out = <isf_rhythm*>address(rhythms)
        cdef int64_t e
        if open_hours.shape[0] != ISF_WEEK_HOURS + 1:
            raise ValueError("open_hours does not cover a week")
        with nogil:
            for e in range(self.readings.n_entities):
                if self.load(e, -1, self.readings.longest) >= ISF_FEWEST:
                    isf_fit_rhythm(self.work, &open_hours[0], out + e)
        return rhythms

    def courses(
        self, const int64_t[:] entities, rhythms, int clock, const double[:] resolutions,
        const double[:, :] powers
    ):
        """Return courses without limits, sizes and floats, with an empty row after the entities'.

        `rhythms` and `powers` have a row for each of `entities`. A negative power is left open.
        """
        cdef int64_t k, column, at, filled, width = self.readings.values.shape[0]
        courses = np.zeros((entities.shape[0] + 1, width), COURSE)
        sizes = np.zeros((*courses.shape, ISF_PARTS), INT)
        room, floats = empty(ISF_MOST_FLOATS, FLOAT), bytearray()
        cdef isf_rhythm* rhythm = <isf_rhythm*>address(rhythms)
        cdef isf_course* course = <isf_course*>address(courses)
        cdef int32_t* size = <int32_t*>address(sizes)
        cdef float* tables = <float*>address(room)
        cdef isf_series s
        for k in range(entities.shape[0]):
            for column in range(width):
                at, filled = k * width + column, 0
                s.rhythm, s.course, s.clock = rhythm + k, course + at, clock
                with nogil:
                    if self.load(entities[k], column, self.readings.longest) >= ISF_FEWEST:
                        filled = isf_fit_course(
                            self.work, &s, resolutions[column], powers[k, column],
                            &self.votes[column, 0], size + at * ISF_PARTS, tables
                        )
                floats += (<char*>tables)[: filled * sizeof(float)]
            PyErr_CheckSignals()
        return courses, sizes, np.frombuffer(floats, FLOAT)

    def survey(self, Kernel kernel, const int64_t[:] entities, int64_t column, bint together):
        """Finish the courses of some fitted entities. `together`, they all get the same limits."""
        cdef int64_t k, first = 0, stop, n
        cdef isf_series s
        cdef isf_gauge gauge
        while first < entities.shape[0]:
            stop, n = entities.shape[0] if together else first + 1, 0
            for k in range(first, stop):
                n += self.readings.count(entities[k])
            if not isf_open_gauge(&gauge, n):
                raise MemoryError
            with nogil:
                for k in range(first, stop):
                    kernel.bind(&s, kernel.find(self.readings.key[entities[k]]), column)
                    self.load(entities[k], column, n)
                    isf_survey(self.work, &s, kernel.n_entities * kernel.n_columns, &gauge)
                isf_set_limits(&gauge, kernel.n_columns, s.course)
                for k in range(first, stop - 1):
                    isf_share_limits(
                        s.course,
                        kernel.courses + column
                        + kernel.n_columns * kernel.find(self.readings.key[entities[k]]),
                    )
                free(gauge.extremes)
            first = stop
            PyErr_CheckSignals()

    def rehearse(
        self, Kernel kernel, const int64_t[:] entities, int64_t most, int64_t column,
        double resolution, double lowest
    ):
        """Fit the course of unseen entities, by meeting up to `most` readings of each of these."""
        cdef int64_t k, n = 0
        cdef isf_series s
        cdef isf_gauge gauge
        for k in range(entities.shape[0]):
            n += min(self.readings.count(entities[k]), most)
        if not isf_open_gauge(&gauge, n):
            raise MemoryError
        with nogil:
            kernel.bind(&s, kernel.n_entities, column)
            isf_unseen_course(s.course, resolution, lowest)
            for k in range(entities.shape[0]):
                self.load(entities[k], column, most)
                isf_gauge_series(self.work, &s, &gauge)
            isf_set_limits(&gauge, kernel.n_columns, s.course)
            free(gauge.extremes)


def choose_power(values, double resolution):
    """Return the power of the transform that suits some consecutive, finite readings."""
    cdef Readings readings = Readings(
        None, np.arange(len(values), dtype=DOUBLE), values[None], 0, len(values)
    )
    cdef Fitter fitter = Fitter(readings)
    if fitter.load(0, 0, readings.longest) < ISF_FEWEST:
        return 1.0
    return isf_choose_power(fitter.work, resolution)
