#include "dataplane/core/latency.h"

#include <stdlib.h>

#include "codec/base/random.h"
#include "dataplane/core/plant.h"
#include "store/os/clock.h"

#define MAX_STRIDE 256
/* Requests that come closer together than this are frequent. */
#define FREQUENT_NS (100 * RJ_NS_PER_US)
#define NAME_BYTES 64

const char *const rj_stage_names[RJ_STAGE_COUNT] = {
#define X(constant, label) label,
    RJ_STAGES(X)
#undef X
};

static const struct rj_duration_scale in_seconds = {
    RJ_NS_PER_S,
    {1,    2,     5,     10,    20,     50,     100,    200,     500,     1000,    2000,
     5000, 10000, 20000, 50000, 100000, 200000, 500000, 1000000, 2000000, 5000000, 10000000},
};

/* RocketMQ's bounds, after three that it is too slow to need. */
static const struct rj_duration_scale in_milliseconds = {
    RJ_NS_PER_MS,
    {100, 200, 500, 1000, 3000, 5000, 7000, 10000, 100000, 1000000, 2000000, 3000000},
};

/* The roles' own time stands still for a turn, in which a request may pass several stages. */
static void enter(struct rj_timing *timing, enum rj_stage stage)
{
    uint64_t now_ns = rj_clock_mono_ns();
    timing->spent_ns[timing->stage] += now_ns - timing->entered_ns;
    timing->entered_ns = now_ns;
    timing->stage = (uint8_t)stage;
    timing->visited |= 1U << stage;
}

void rj_latency_begin(struct rj_stopwatch *stopwatch, struct rj_request *req, uint64_t count)
{
    struct rj_pace *pace = &stopwatch->paces[req->row->number];
    uint64_t now_ns = rj_clock_mono_ns();
    uint64_t weight = count - pace->count;
    bool frequent = now_ns - pace->at_ns < weight * FREQUENT_NS;
    *pace =
        (struct rj_pace){count, now_ns, frequent ? rj_min(2 * pace->stride + 1, MAX_STRIDE) : 1};
    /* A fixed gap would keep picking the same place in a client's bursts. */
    stopwatch->next[req->row->number] = count + 1 + rj_mix(count) % pace->stride;
    req->timing = (struct rj_timing){
        .entered_ns = now_ns,
        .weight = (uint32_t)weight,
        .stage = RJ_STAGE_INBOUND,
        .visited = 1U << RJ_STAGE_INBOUND,
    };
}

void rj_latency_before_step(struct rj_request *req)
{
    enter(&req->timing, RJ_STAGE_PROCESS);
}

static enum rj_stage stage_after(enum rj_verdict verdict)
{
    switch (verdict) {
    case RJ_DONE:
        return RJ_STAGE_OUTBOUND;
    case RJ_APPEND:
        return RJ_STAGE_COMMIT;
    case RJ_RETRY:
        return RJ_STAGE_STORE;
    case RJ_SLOW:
        return RJ_STAGE_SLOW_LANE;
    case RJ_YIELD:
    case RJ_MOVE:
        return RJ_STAGE_INBOUND;
    default:
        return RJ_STAGE_WAITING;
    }
}

void rj_latency_after_step(struct rj_request *req, enum rj_verdict verdict)
{
    enter(&req->timing, stage_after(verdict));
}

/* Finds its like, or adds it. NULL when there is no room. */
static struct rj_outcome *find_outcome(struct rj_outcome *outcomes, _Atomic size_t *count,
                                       const struct rj_outcome *like)
{
    struct rj_outcome *end = outcomes + atomic_load_explicit(count, memory_order_relaxed);
    for (struct rj_outcome *each = outcomes; each < end; each++) {
        if (each->row == like->row && each->refusal == like->refusal &&
            each->waited == like->waited && each->oneway == like->oneway) {
            return each;
        }
    }
    if (end == outcomes + RJ_MAX_OUTCOMES) {
        return NULL;
    }
    memcpy(end, like, offsetof(struct rj_outcome, durations));
    atomic_fetch_add_explicit(count, 1, memory_order_release);
    return end;
}

void rj_latency_end(struct rj_stopwatch *stopwatch, struct rj_request *req)
{
    struct rj_timing *timing = &req->timing;
    struct rj_latencies *latencies = &stopwatch->latencies;
    req->timed = false;
    enter(timing, RJ_STAGE_OUTBOUND);
    uint64_t total_ns = 0;
    for (unsigned stage = 0; stage < RJ_STAGE_COUNT; stage++) {
        if ((timing->visited >> stage & 1) != 0) {
            rj_durations_add(&latencies->stages[stage], timing->spent_ns[stage], timing->weight);
            total_ns += timing->spent_ns[stage];
        }
    }
    bool wrote = (timing->visited >> RJ_STAGE_COMMIT & 1) != 0;
    rj_durations_add(wrote ? &latencies->writes : &latencies->others,
                     total_ns - timing->spent_ns[RJ_STAGE_WAITING], timing->weight);

    struct rj_outcome like; /* Too large to clear. */
    like.protocol = req->peer->protocol;
    like.row = req->row;
    like.refusal = timing->refusal == NULL && req->failed ? "error" : timing->refusal;
    like.waited = (timing->visited >> RJ_STAGE_WAITING & 1) != 0;
    like.oneway = req->oneway;
    struct rj_outcome *outcome =
        find_outcome(stopwatch->outcomes, &stopwatch->outcome_count, &like);
    if (outcome != NULL) {
        rj_durations_add(&outcome->durations, total_ns, timing->weight);
    }
}

void rj_latency_sum(const struct rj_plant *plant, struct rj_latencies *out)
{
    memset(out, 0, sizeof *out);
    for (unsigned io = 0; io < plant->io_count; io++) {
        const struct rj_latencies *own = &plant->stopwatches[io].latencies;
        rj_durations_merge(&out->writes, &own->writes);
        rj_durations_merge(&out->others, &own->others);
        for (unsigned stage = 0; stage < RJ_STAGE_COUNT; stage++) {
            rj_durations_merge(&out->stages[stage], &own->stages[stage]);
        }
    }
}

static const char *lowered(const char *name, char to[NAME_BYTES])
{
    return rj_slice_lower(rj_slice_of_text(name), to, NAME_BYTES);
}

static void put_outcome(struct rj_sample_sink *sink, const struct rj_outcome *outcome)
{
    char names[3][NAME_BYTES];
    struct rj_sample family = {
        .name = "rocketmq_rpc_latency_milliseconds",
        .help = "From reading a request to writing its reply. Frequent requests are sampled.",
        .labels =
            {
                {"protocol_type", lowered(outcome->protocol->name, names[0])},
                {"request_code", lowered(outcome->row->name, names[1])},
                {"response_code",
                 outcome->refusal != NULL ? lowered(outcome->refusal, names[2]) : "success"},
                {"is_long_polling", outcome->waited ? "true" : "false"},
                {"result", outcome->oneway ? "oneway" : "success"},
            },
    };
    rj_durations_put(sink, family, &outcome->durations, &in_milliseconds);
}

static void put_outcomes(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    struct rj_outcome *all = calloc(RJ_MAX_OUTCOMES, sizeof *all);
    _Atomic size_t count = 0;
    for (unsigned io = 0; all != NULL && io < plant->io_count; io++) {
        const struct rj_stopwatch *own = &plant->stopwatches[io];
        /* Acquires the release in find_outcome. */
        size_t own_count = atomic_load_explicit(&own->outcome_count, memory_order_acquire);
        for (size_t i = 0; i < own_count; i++) {
            struct rj_outcome *sum = find_outcome(all, &count, &own->outcomes[i]);
            if (sum != NULL) {
                rj_durations_merge(&sum->durations, &own->outcomes[i].durations);
            }
        }
    }
    for (size_t i = 0; all != NULL && i < RJ_MAX_OUTCOMES && all[i].protocol != NULL; i++) {
        put_outcome(sink, &all[i]);
    }
    free(all);
}

void rj_latency_collect(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    struct rj_latencies sum;
    rj_latency_sum(plant, &sum);
    struct rj_sample family = {
        .name = "ramjet_request_seconds",
        .help = "From reading a request to writing its reply, less any long poll. Sampled.",
        .labels = {{"kind", "write"}},
    };
    rj_durations_put(sink, family, &sum.writes, &in_seconds);
    family.labels[0].value = "other";
    rj_durations_put(sink, family, &sum.others, &in_seconds);

    family.name = "ramjet_stage_seconds";
    family.help = "The time in each stage, of the requests that pass it. Sampled.";
    for (unsigned stage = 0; stage < RJ_STAGE_COUNT; stage++) {
        family.labels[0] = (struct rj_label){"stage", rj_stage_names[stage]};
        rj_durations_put(sink, family, &sum.stages[stage], &in_seconds);
    }
    put_outcomes(plant, sink);
}
