from libc.stdint cimport int8_t, int16_t, int32_t, int64_t


cdef extern from "isoforest/series.h" nogil:
    enum:
        ISF_PARTS, ISF_SEASONS, ISF_CLOCKS, ISF_WEEK_HOURS
    const double ISF_HUGE
    ctypedef struct isf_rhythm:
        double first, last, step, shift, silence
    ctypedef struct isf_course:
        double count
    ctypedef struct isf_series:
        const isf_rhythm* rhythm
        isf_course* course
        int clock
    void isf_bind(isf_series* s, const int32_t* sizes, const float* floats)
    double isf_clip(double x, double size)
    double isf_local_time(int clock, double time)


cdef extern from "isoforest/series_limits.h" nogil:
    enum:
        ISF_FEWEST, ISF_SHORT, ISF_MOTIONS, ISF_MOST_FLOATS
    ctypedef struct isf_work:
        int64_t n
        double *time
        double *value
        double *local
        double *y
        double *rest
        double *spare
        int16_t* slot
        int8_t* fold
    ctypedef struct isf_gauge:
        double* extremes
    int isf_fit_rhythm(isf_work* w, const double* open, isf_rhythm* rhythm)
    double isf_choose_power(isf_work* w, double resolution)
    int64_t isf_fit_course(
        isf_work* w, const isf_series* s, double resolution, double power, double* votes,
        int32_t* sizes, float* floats
    )
    void isf_unseen_course(isf_course* c, double resolution, double lowest)
    int isf_open_gauge(isf_gauge* g, int64_t n)
    void isf_gauge_series(isf_work* w, const isf_series* s, isf_gauge* g)
    void isf_survey(isf_work* w, const isf_series* s, double n_series, isf_gauge* g)
    void isf_share_limits(const isf_course* source, isf_course* c)
    void isf_set_limits(isf_gauge* g, int n_columns, isf_course* c)


cdef extern from "isoforest/series_events.h" nogil:
    enum:
        ISF_WARM_UP
    ctypedef struct isf_track:
        pass
    ctypedef struct isf_event:
        pass
    ctypedef struct isf_list:
        void* items
        int64_t count
    ctypedef struct isf_job:
        int64_t n, column
        double entity
        const int64_t* rows
        const double *time
        const double *value
        float *surprise
        float *expected
        float *low
        float *high
        int32_t* event
        isf_list marks, events
    int isf_judge(const isf_series* s, isf_track* tracks, isf_job* job)
    int isf_judge_gap(
        const isf_rhythm* rhythm, const double* open, isf_job* job, int64_t at, double start,
        double end, int lasting
    )
