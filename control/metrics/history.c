#include "control/metrics/history.h"

#include <stdio.h>
#include <stdlib.h>

#define RATE(member) ((later->sums.member - earlier->sums.member) / seconds)
#define MICROSECONDS(member, quantile) \
    (1e6 * rj_durations_quantile(&later->latencies.member, &earlier->latencies.member, quantile))

/* Name, and its value in rj_history_add. A negative one is unknown. */
#define FIGURES(X)                                             \
    X(time, (double)later->at.wall_ms)                         \
    X(stored, RATE(stored))                                    \
    X(delivered, RATE(delivered))                              \
    X(storedBytes, RATE(stored_bytes))                         \
    X(deliveredBytes, RATE(delivered_bytes))                   \
    X(refused, RATE(refused))                                  \
    X(diskWritten, RATE(written_bytes))                        \
    X(diskRead, RATE(read_bytes))                              \
    X(writeMedian, MICROSECONDS(writes, 0.5))                  \
    X(writeTail, MICROSECONDS(writes, 0.99))                   \
    X(inbound, MICROSECONDS(stages[RJ_STAGE_INBOUND], 0.99))   \
    X(process, MICROSECONDS(stages[RJ_STAGE_PROCESS], 0.99))   \
    X(commit, MICROSECONDS(stages[RJ_STAGE_COMMIT], 0.99))     \
    X(outbound, MICROSECONDS(stages[RJ_STAGE_OUTBOUND], 0.99)) \
    X(connections, later->sums.connections)                    \
    X(storeBytes, later->sums.store_bytes)                     \
    X(storeFull, later->sums.store_full)                       \
    X(storePercent, 100 * fullness)                            \
    X(timers, later->sums.timers_pending)                      \
    X(undecided, later->sums.undecided)                        \
    X(topics, later->sums.topics)                              \
    X(groups, later->sums.groups)

static const char *const names[] = {
#define X(name, value) #name,
    FIGURES(X)
#undef X
};

struct point {
    double figures[RJ_COUNT_OF(names)];
    float busy_percent[RJ_MAX_CORES];
};

struct rj_history {
    uint64_t count; /* Ever added. */
    unsigned core_count;
    struct point points[RJ_HISTORY_POINTS];
};

struct rj_history *rj_history_create(void)
{
    return calloc(1, sizeof(struct rj_history));
}

void rj_history_add(struct rj_history *history, const struct rj_vitals *earlier,
                    const struct rj_vitals *later, double fullness)
{
    uint64_t elapsed_ns = rj_max(later->at.mono_ns - earlier->at.mono_ns, 1);
    double seconds = (double)elapsed_ns / RJ_NS_PER_S;
    struct point *point = &history->points[history->count++ % RJ_HISTORY_POINTS];
    *point = (struct point){.figures = {
#define X(name, value) value,
                                FIGURES(X)
#undef X
                            }};
    history->core_count = later->core_count;
    for (unsigned i = 0; i < later->core_count; i++) {
        uint64_t busy_ns = rj_min(later->cores[i].busy_ns - earlier->cores[i].busy_ns, elapsed_ns);
        point->busy_percent[i] = 100 * (float)busy_ns / (float)elapsed_ns;
    }
}

/* The cores follow the named figures. */
static void put_series(const struct rj_history *history, uint64_t first, const char *name,
                       size_t figure, struct rj_json_writer *json)
{
    rj_json_open_array(json, name);
    for (uint64_t i = first; i < history->count; i++) {
        const struct point *point = &history->points[i % RJ_HISTORY_POINTS];
        double value = figure < RJ_COUNT_OF(names)
                           ? point->figures[figure]
                           : point->busy_percent[figure - RJ_COUNT_OF(names)];
        if (value >= 0) {
            rj_json_real(json, NULL, value);
        } else {
            rj_json_raw(json, NULL, RJ_LITERAL("null"));
        }
    }
    rj_json_close_array(json);
}

void rj_history_put(const struct rj_history *history, uint64_t first, struct rj_json_writer *json)
{
    first = rj_max(first, history->count - rj_min(history->count, RJ_HISTORY_POINTS));
    rj_json_number(json, "next", (int64_t)history->count);
    rj_json_open_object(json, "series");
    for (size_t i = 0; i < RJ_COUNT_OF(names); i++) {
        put_series(history, first, names[i], i, json);
    }
    for (unsigned i = 0; i < history->core_count; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "core%u", i);
        put_series(history, first, name, RJ_COUNT_OF(names) + i, json);
    }
    rj_json_close_object(json);
}
