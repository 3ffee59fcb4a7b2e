/* Gathers messages into lots, keeps several lots under way, and enters their outcomes in a ledger
 * in the order of the input. Thread: main. */
#pragma once
#include "tools/cli/send/ledger.h"

#define RJ_PIPELINE_LOTS 8

struct rj_lot;

/* Starts zeroed, but for the members up to `ledger`. */
struct rj_pipeline {
    struct ramjet_message model;   /* All but the body. With a fixed queue, the order is kept. */
    struct rj_slice key_separator; /* May be empty. */
    bool singly;                   /* These messages cannot go in batches. */
    struct rj_ledger *ledger;

    bool stopped; /* A failure has made it pointless, or wrong, to send more. */
    struct rj_lot *open;
    struct rj_lot *under_way[RJ_PIPELINE_LOTS]; /* Oldest first. */
    size_t count;
};

/* Copies the text. With a `refusal`, or once it has stopped, the message only counts as failed. */
void rj_pipeline_add(struct rj_pipeline *pipeline, const struct rj_source *source, uint64_t number,
                     struct rj_slice text, const char *refusal);
/* Sends what has been added, and enters what has ended. With `wait`, that is everything. */
void rj_pipeline_push(struct rj_pipeline *pipeline, bool wait);
