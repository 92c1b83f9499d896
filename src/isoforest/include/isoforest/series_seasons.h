/* Finds the seasons of a series, and keeps only those that come back from cycle to cycle.
 *
 * Cycles are dealt into a few folds. How the folds disagree is the noise of the season's table,
 * whatever the readings' correlation, and decides both how much to smooth it and whether it is
 * real.
 */
#ifndef ISOFOREST_SERIES_SEASONS_H
#define ISOFOREST_SERIES_SEASONS_H

#include "series.h"

#define ISF_FOLDS 5
#define ISF_SAMPLE 256      /* values that are enough for a rough scale */
#define ISF_MOST_SLOTS 2016 /* a week of five minutes */
/* By how many standard errors a whole table, and a lone peak, must stand out. Lower finds fainter
 * seasons, and more that are not there. */
#define ISF_SURE_TABLE 3.0
#define ISF_SURE_PEAK 5.0

/* One series' readings in time order, and room to work on them. */
typedef struct {
    int64_t n;
    double *time, *value;
    double *local; /* the times as the seasons see them */
    double *y, *rest, *spare;
    int16_t *slot;
    int8_t *fold;
    double step;
    /* By slot. Those that are smoothed are circular. */
    int64_t ends[ISF_MOST_SLOTS];
    double count[ISF_MOST_SLOTS], mean[ISF_MOST_SLOTS], peak[ISF_MOST_SLOTS];
    double sums[ISF_FOLDS][ISF_MOST_SLOTS], counts[ISF_FOLDS][ISF_MOST_SLOTS];
    double whole[ISF_FOLDS][ISF_MOST_SLOTS]; /* as `sums`, with nothing drawn in */
    double weight[ISF_MOST_SLOTS], smooth[ISF_MOST_SLOTS], half[ISF_MOST_SLOTS];
    double noise[ISF_MOST_SLOTS], folds[ISF_MOST_SLOTS];
} isf_work;

/* A table that would improve the fit. */
typedef struct {
    int season, slots;
    double energy;  /* the sum of squares that it explains; 0 if it is not real */
    double freedom; /* how many numbers it amounts to */
    float table[ISF_MOST_SLOTS];
} isf_proposal;

/* The value that would be at `rank` if x were sorted. Smaller ones end up before it. */
static double isf_select(double *x, int64_t n, int64_t rank) {
    uint64_t random = 1;
    while (n > 1) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        const double a = x[(random >> 32) * (uint64_t)n >> 32], b = x[n / 2], c = x[n - 1];
        const double pivot = isf_max(isf_min(a, b), isf_min(isf_max(a, b), c));
        int64_t below = 0;
        for (int64_t i = 0; i < n; i++) { /* with no branch to mispredict */
            const double each = x[i];
            x[i] = x[below], x[below] = each, below += each < pivot;
        }
        if (rank < below) {
            n = below;
            continue;
        }
        if (below == 0) { /* the pivot is the least: set aside all that equal it */
            for (int64_t i = 0; i < n; i++) {
                const double each = x[i];
                x[i] = x[below], x[below] = each, below += !(each > pivot);
            }
            if (rank < below) return pivot;
        }
        x += below, n -= below, rank -= below;
    }
    return x[0];
}

static inline double isf_quantile(double *x, int64_t n, double share) {
    return isf_select(x, n, (int64_t)(share * (double)(n - 1) + 0.5));
}

static double isf_median(double *x, int64_t n) {
    const double upper = isf_select(x, n, n / 2);
    if (n % 2) return upper;
    double lower = x[0];
    for (int64_t i = 1; i < n / 2; i++) lower = isf_max(lower, x[i]);
    return (lower + upper) / 2;
}

/* The size beyond which a deviation is wild: about three standard deviations, if x is normal. */
static double isf_wild(const double *x, int64_t n, double grain, double *spare) {
    const int64_t most = ISF_SAMPLE, m = n < most ? n : most;
    for (int64_t i = 0; i < m; i++) /* a prime stride keeps step with no season */
        spare[i] = fabs(x[n > most ? i * 2654435761 % n : i]);
    return 2.2 * isf_quantile(spare, m, 0.85) + 2 * grain;
}

/* The root mean square of x, in which wild values count as no more than that. */
static double isf_spread(const double *x, int64_t n, double grain, double *spare) {
    const double wild = 1.3 * isf_wild(x, n, grain, spare);
    double sum = 0;
    for (int64_t i = 0; i < n; i++) sum += isf_min(x[i] * x[i], wild * wild);
    return sqrt(sum / (double)n);
}

/* Set `rest` to y without a trend that runs straight between the middles of windows. */
static void isf_detrend(isf_work *w, double window) {
    double at[2] = {0}, level[2] = {0}, slope = 0;
    int64_t done = 0;
    for (int64_t start = 0, stop; start < w->n; start = stop) {
        const double end = w->time[start] + window - w->step / 2;
        for (stop = start + 1; stop < w->n && (w->time[stop] < end || stop - start < 5);) stop++;
        /* A last window that is too short reaches back, so that it too holds a whole cycle. */
        int64_t from = start;
        while (stop == w->n && from > 0 &&
               (w->time[stop - 1] - w->time[from - 1] < window - w->step / 2 || stop - from < 5))
            from--;
        /* A median would jump about in a season that is half high and half low. */
        const int64_t m = stop - from, cut = (m + 2) / 6;
        memcpy(w->spare, w->y + from, (size_t)m * sizeof(double));
        isf_select(w->spare, m, cut);
        isf_select(w->spare + cut, m - cut, m - 2 * cut - 1);
        double sum = 0, times = 0;
        for (int64_t i = cut; i < m - cut; i++) sum += w->spare[i];
        for (int64_t i = from; i < stop; i++) times += w->time[i] - w->time[from];
        const double middle = w->time[from] + times / (double)m;
        if (start == 0 || middle - at[1] > window / 4) {
            at[0] = at[1], level[0] = level[1];
            at[1] = middle, level[1] = sum / (double)(m - 2 * cut);
            if (start > 0) slope = (level[1] - level[0]) / (at[1] - at[0]);
        }
        for (; done < w->n && (stop == w->n || (start > 0 && w->time[done] < at[1])); done++)
            w->rest[done] = w->y[done] - level[1] - slope * (w->time[done] - at[1]);
    }
}

/* How many slots a season should have, or 0 if the readings are too few or too far apart. */
static int isf_count_slots(const isf_work *w, int season) {
    const double period = isf_period(season), step = w->step;
    const double cycles = (w->time[w->n - 1] - w->time[0] + step) / period;
    if (season > ISF_WEEKLY && season != ISF_YEARLY)
        return step > 1.01 * ISF_DAY || cycles < 2.9 ? 0 : season == ISF_DATE ? 372 : 31;
    if (cycles < 1.95 || period < 1.95 * step || (season == ISF_WEEKEND && step > ISF_DAY / 2))
        return 0;
    const int halves = season == ISF_WEEKEND ? 2 : 1;
    const double most = season == ISF_HOURLY ? 60 : season == ISF_YEARLY ? 52 : ISF_MOST_SLOTS;
    const double finest = (halves == 2 ? ISF_DAY : period) / step;
    /* A slot takes three readings to outvote an odd one. */
    const double repeats = cycles * halves;
    const double merged = isf_max(finest * halves / most, repeats < 2.9 ? 2 : 1);
    const int slots = (int)isf_min(finest / ceil(merged) + 0.5, most / halves);
    if (isf_by_date(season, step) && repeats < 2.9) return 0;
    return slots < 2 || w->n < 2 * slots * halves / 7 ? 0 : slots * halves;
}

/* Sum `rest` by slot and fold, with wild values drawn in towards their slot's median. Return the
 * sum of squares within the slots. */
static double isf_tally(isf_work *w, int season, int slots, double grain) {
    memset(w->ends, 0, (size_t)slots * sizeof *w->ends);
    for (int64_t i = 0, first = 0; i < w->n; i++) {
        int64_t cycle;
        w->slot[i] = (int16_t)isf_slot(isf_place(season, w->step, w->local[i], &cycle), slots);
        /* Each deal starts at a random fold, or a rhythm that is no season could cancel in all. */
        if (i == 0) first = cycle;
        const uint32_t dealt = (uint32_t)(cycle - first), deal = dealt / ISF_FOLDS * 2654435761u;
        w->fold[i] = (int8_t)((dealt + (deal * deal >> 20)) % ISF_FOLDS);
        w->ends[w->slot[i]]++;
    }
    for (int64_t j = 0, start = 0; j < slots; j++) {
        w->count[j] = (double)w->ends[j];
        w->ends[j] = start, start += (int64_t)w->count[j];
    }
    for (int64_t i = 0; i < w->n; i++) w->spare[w->ends[w->slot[i]]++] = w->rest[i];
    for (int j = 0; j < slots; j++) {
        const int64_t count = (int64_t)w->count[j];
        w->mean[j] = count ? isf_median(w->spare + w->ends[j] - count, count) : 0;
        for (int g = 0; g < ISF_FOLDS; g++) w->sums[g][j] = w->whole[g][j] = w->counts[g][j] = 0;
    }
    for (int64_t i = 0; i < w->n; i++) w->rest[i] -= w->mean[w->slot[i]];
    const double wild = isf_wild(w->rest, w->n, grain, w->spare);
    double squares = 0;
    for (int64_t i = 0; i < w->n; i++) {
        const int j = w->slot[i], g = w->fold[i];
        const double tame = isf_clip(w->rest[i], wild);
        w->sums[g][j] += tame, w->whole[g][j] += w->rest[i], w->counts[g][j] += 1;
        squares += tame * tame;
    }
    return squares;
}

/* Finish the slots' means, and leave in `sums` how each fold differs from them, scaled so that its
 * squares add up to the noise of a slot's sum. Return how many folds a slot has on average. */
static double isf_compare_folds(isf_work *w, int slots) {
    double all_folds = 0, used = 0;
    for (int j = 0; j < slots; j++) {
        double sum = 0, whole = 0, folds = 0;
        for (int g = 0; g < ISF_FOLDS; g++)
            sum += w->sums[g][j], whole += w->whole[g][j], folds += w->counts[g][j] > 0;
        whole /= isf_max(w->count[j], 1);
        const int repeated = folds > 1; /* what was seen in one cycle only is no season */
        const double offset = repeated ? sum / w->count[j] : 0, median = w->mean[j];
        w->mean[j] = repeated * (median + offset), w->count[j] *= repeated;
        double low = INFINITY, high = -INFINITY;
        if (folds == 2) { /* Two cannot outvote a fault, so only what both show counts. */
            for (int g = 0; g < ISF_FOLDS; g++) {
                if (w->counts[g][j] == 0) continue;
                const double own = median + w->whole[g][j] / w->counts[g][j];
                low = isf_min(low, own), high = isf_max(high, own);
            }
            w->mean[j] = isf_within(0, low, high);
        }
        w->noise[j] = 0, w->folds[j] = folds;
        for (int g = 0; g < ISF_FOLDS; g++) {
            double differs = w->sums[g][j] - offset * w->counts[g][j];
            /* What was drawn in still counts as noise, up to the size of what the slot claims. */
            const double wholly = isf_clip(w->whole[g][j] - whole * w->counts[g][j],
                                           1.5 * fabs(w->mean[j]) * w->counts[g][j]);
            if (fabs(wholly) > fabs(differs)) differs = wholly;
            w->sums[g][j] = repeated ? sqrt(folds / (folds - 1)) * differs : 0;
            w->noise[j] += w->sums[g][j] * w->sums[g][j];
        }
        all_folds += repeated * folds, used += repeated;
    }
    return used ? all_folds / used : 0;
}

/* Move from `mean` to `peak` what stands far above or below the slots around it. */
static double isf_split_peaks(isf_work *w, int slots, double least) {
    double noise = 0, count = 0, n_peaks = 0;
    for (int j = 0; j < slots; j++) noise += w->noise[j], count += w->count[j];
    for (int j = 0; j < slots; j++) {
        w->peak[j] = 0;
        if (slots < 12 || w->folds[j] < 3) continue;
        double near[7];
        for (int k = 0, at = j + slots - 3; k < 7; k++, at++)
            near[k] = w->mean[at - slots * ((at >= slots) + (at >= 2 * slots))];
        const double height = w->mean[j] - isf_select(near, 7, 3);
        const double variance = isf_max(noise / count, w->noise[j] / w->count[j]) / w->count[j];
        if (fabs(height) > ISF_SURE_PEAK * sqrt(variance) + least) w->peak[j] = height, n_peaks++;
    }
    double sum = 0; /* what all slots share belongs to the level */
    for (int j = 0; j < slots; j++) sum += w->count[j] * (w->mean[j] -= w->peak[j]);
    for (int j = 0; j < slots; j++) w->mean[j] -= (w->count[j] > 0) * sum / count;
    return n_peaks;
}

/* Sum x around each slot, with weights that fall to nothing 2 * reach + 1 slots away. */
static void isf_blur(isf_work *w, const double *x, int slots, int reach, double *out) {
    if (reach == 0) memmove(out, x, (size_t)slots * sizeof *x);
    for (int pass = 0; pass < 2 && reach; pass++) {
        const double *from = pass ? w->half : x;
        double *to = pass ? out : w->half, sum = from[0];
        for (int k = 1; k <= reach; k++) sum += from[k] + from[slots - k];
        for (int j = 0, in = reach + 1, gone = slots - reach; j < slots; j++) {
            to[j] = sum, sum += from[in] - from[gone];
            in = in + 1 < slots ? in + 1 : 0, gone = gone + 1 < slots ? gone + 1 : 0;
        }
    }
}

/* The sums of squares of a table, [0], and of the steps between its slots, [1]. */
ISF_INLINE void isf_add_energy(const isf_work *w, const double *table, int slots, double *energy) {
    for (int j = 0, before = slots - 1; j < slots; before = j++) {
        const double change = table[j] - table[before];
        energy[0] += w->count[j] * table[j] * table[j];
        energy[1] += isf_min(w->count[j], w->count[before]) * change * change;
    }
}

/* Smooth the means into `smooth`, and return the error to expect of that on other cycles. */
static double isf_smooth(isf_work *w, int slots, int reach, double *noise) {
    double risk = 0;
    isf_blur(w, w->count, slots, reach, w->weight);
    for (int j = 0; j < slots; j++) w->weight[j] = w->weight[j] > 0 ? 1 / w->weight[j] : 0;
    for (int g = 0; g < ISF_FOLDS; g++) {
        isf_blur(w, w->sums[g], slots, reach, w->smooth);
        for (int j = 0; j < slots; j++) risk += 2 * w->sums[g][j] * (w->smooth[j] *= w->weight[j]);
        if (noise) isf_add_energy(w, w->smooth, slots, noise);
    }
    for (int j = 0; j < slots; j++) w->smooth[j] = w->count[j] * w->mean[j];
    isf_blur(w, w->smooth, slots, reach, w->smooth);
    for (int j = 0; j < slots; j++) {
        const double missed = w->mean[j] - (w->smooth[j] *= w->weight[j]);
        risk += w->count[j] * missed * missed;
    }
    return risk;
}

/* An F test, by the normal approximation to its logarithm. */
static int isf_stands_out(double signal, double noise, double freedom, double folds) {
    return signal > noise * isf_exp(ISF_SURE_TABLE * sqrt(2 / freedom * folds / (folds - 1)));
}

/* Propose a table for what is left in y. One that only amends a `known` season takes no test. */
static void isf_propose(isf_work *w, int season, int slots, double grain, int known,
                        isf_proposal *p) {
    p->season = season, p->slots = slots, p->energy = 0;
    isf_detrend(w, season == ISF_DATE ? ISF_MONTH : isf_period(season));
    const double within = isf_tally(w, season, slots, grain);
    const double folds = isf_compare_folds(w, slots);
    if (folds == 0) return;
    p->freedom = isf_split_peaks(w, slots, grain);
    /* A month's last slot is for all other days, or the 31st, which is better called the last. */
    if (season >= ISF_MONTH_DAY && season < ISF_YEARLY) w->peak[30] = 0;
    const int only_peaks = season > ISF_MONTH_DAY && season != ISF_YEARLY;

    double plain[2] = {0}, signal[2] = {0}, noise[2] = {0}, used = 0;
    isf_add_energy(w, w->mean, slots, plain);
    for (int j = 0; j < slots; j++) used += w->count[j] > 0;
    double least = plain[0], last = INFINITY;
    int best = -1;
    for (int reach = 0; 8 * reach <= slots && !only_peaks; reach += reach ? reach : 1) {
        const double risk = isf_smooth(w, slots, reach, NULL);
        if (risk < least) least = risk, best = reach;
        if (risk > last) break;
        last = risk;
    }
    int real = 0;
    if (best >= 0) {
        double coarse[2] = {0}, sum = 0, squares = 0;
        if (!known && slots >= 12) isf_smooth(w, slots, slots / 12, coarse);
        for (int j = 0; j < slots; j++) sum += w->noise[j], squares += w->noise[j] * w->noise[j];
        const double noisy = squares > 0 ? sum * sum / squares : used; /* slots that hold it */
        isf_smooth(w, slots, best, noise);
        isf_add_energy(w, w->smooth, slots, signal);
        /* Noise that wanders is smooth, and so has fewer degrees of freedom than slots. */
        const double freedom = used / (3 * best + 1), most = isf_min(freedom, 2 * noisy);
        const double slow = noise[0] > 0 ? coarse[0] / noise[0] : 0;
        const double fewer = isf_max(1 / (1 / most + slow * slow / 2), 2);
        real = known || isf_stands_out(signal[0], noise[0], fewer, folds) ||
               isf_stands_out(signal[1], noise[1], isf_max(most / 1.5, 1), folds);
        real &= signal[0] > 0.005 * within + 0.01 * grain * grain * (double)w->n;
        p->freedom += real * freedom;
    }
    for (int j = 0; j < slots; j++) {
        p->table[j] = (float)(w->peak[j] + (real ? w->smooth[j] : 0));
        p->energy += w->count[j] * p->table[j] * p->table[j];
    }
    if (isf_by_date(season, w->step) || best > 0) return;
    for (int j = 0, before = slots - 1; j < 2 * slots; before = j++ % slots) /* fill the holes */
        if (w->count[j % slots] == 0) p->table[j % slots] = p->table[before];
}

/* Take a proposal off y and add it to its season's table, unless that leaves y rougher. */
static int isf_adopt(isf_work *w, const isf_proposal *p, int32_t *sizes,
                     float (*tables)[ISF_MOST_SLOTS]) {
    double rougher = 0, rough = 0;
    for (int64_t i = 0; i < w->n; i++) {
        w->rest[i] = w->y[i] - isf_season_at(p->season, p->table, p->slots, w->step, w->local[i]);
        if (i == 0) continue;
        const double before = w->y[i] - w->y[i - 1], after = w->rest[i] - w->rest[i - 1];
        rough += before * before, rougher += after * after;
    }
    if (rougher > 1.02 * rough) return 0;
    memcpy(w->y, w->rest, (size_t)w->n * sizeof(double));
    float *table = tables[p->season];
    for (int j = 0; j < p->slots; j++) table[j] = (sizes[p->season] ? table[j] : 0) + p->table[j];
    sizes[p->season] = p->slots;
    return 1;
}

/* Take off y those seasons that it has among the bits of `wanted`, shortest first. Return how many
 * numbers were fitted. */
static double isf_fit_seasons(isf_work *w, unsigned wanted, double grain, int32_t *sizes,
                              float (*tables)[ISF_MOST_SLOTS]) {
    isf_proposal best, next;
    double freedom = 0;
    for (int first = 0, last; first < ISF_SEASONS; first = last + 1) {
        /* The ways to count the days of a month compete. Further rounds amend a table, because
         * the trend is better known without the season. */
        last = first == ISF_MONTH_DAY ? ISF_MONTH_WORKDAY_LEFT : first;
        for (int round = 0; round < (last > first ? 3 : 2); round++) {
            best.energy = 0;
            for (int season = first; season <= last; season++) {
                const int slots = wanted >> season & 1 ? isf_count_slots(w, season) : 0;
                if (!slots) continue;
                isf_propose(w, season, slots, grain, sizes[season] > 0, &next);
                if (next.energy > best.energy) best = next;
            }
            if (best.energy == 0) break;
            const double added = sizes[best.season] ? 0 : best.freedom;
            if (!isf_adopt(w, &best, sizes, tables)) break;
            freedom += added;
        }
    }
    return freedom;
}

#endif
