/* What became of one kind of request. Starts zeroed, but for `from_ns`. */
#pragma once
#include "codec/rocketmq/command.h"
#include "perf/load/histogram.h"
#include "perf/load/problem.h"

/* Failures that have no reply code. */
#define RJ_FAULTS(X)                                                      \
    X(UNANSWERED, "unanswered")   /* In flight when the run broke off. */ \
    X(UNSENT, "unsent")           /* Due, but the run broke off first. */ \
    X(BAD_REPLY, "bad_reply")     /* It fails our checks. */              \
    X(UNDELIVERED, "undelivered") /* Acknowledged, but never consumed. */ \
    X(OTHER_CODE, "other_code")   /* Past RJ_TALLY_CODES different codes. */

enum rj_fault {
#define X(name, text) RJ_FAULT_##name,
    RJ_FAULTS(X)
#undef X
    RJ_FAULT_COUNT
};

#define RJ_TALLY_CODES 16

struct rj_refusals {
    int32_t code;
    uint64_t count;
    struct rj_problem remark; /* The first. */
};

struct rj_tally {
    uint64_t from_ns; /* What starts before this is warm-up, and is not measured. */
    uint64_t last_ns; /* When the latest measured request ended. */
    uint64_t messages;
    uint64_t passed_over; /* By a filter. */
    uint64_t body_bytes;
    struct rj_histogram latency_ns;

    uint64_t errors;
    uint64_t warmup_errors;
    uint64_t faults[RJ_FAULT_COUNT];
    size_t code_count;
    struct rj_refusals refusals[RJ_TALLY_CODES];

    /* Since the latest progress line, warm-up included. */
    struct rj_recent {
        uint64_t messages;
        uint64_t body_bytes;
        struct rj_histogram latency_ns;
    } recent;
};

static inline void rj_tally_success(struct rj_tally *tally, uint64_t start_ns, uint64_t now_ns,
                                    uint64_t messages, uint64_t body_bytes)
{
    tally->recent.messages += messages;
    tally->recent.body_bytes += body_bytes;
    rj_histogram_add(&tally->recent.latency_ns, now_ns - start_ns);
    if (start_ns >= tally->from_ns) {
        tally->last_ns = now_ns;
        tally->messages += messages;
        tally->body_bytes += body_bytes;
        rj_histogram_add(&tally->latency_ns, now_ns - start_ns);
    }
}

static inline void rj_tally_pass_over(struct rj_tally *tally, uint64_t start_ns, uint64_t now_ns,
                                      uint64_t messages)
{
    if (start_ns >= tally->from_ns) {
        tally->last_ns = now_ns;
        tally->passed_over += messages;
    }
}

void rj_tally_error(struct rj_tally *tally, uint64_t start_ns, uint64_t now_ns, int32_t code,
                    struct rj_slice remark);

static inline void rj_tally_refusal(struct rj_tally *tally, uint64_t start_ns, uint64_t now_ns,
                                    const struct rj_command *reply)
{
    rj_tally_error(tally, start_ns, now_ns, reply->code, rj_command_remark(reply));
}

/* Faults count even during warm-up. */
void rj_tally_fault(struct rj_tally *tally, enum rj_fault fault, uint64_t count);
const char *rj_fault_name(enum rj_fault fault);
