/* Keeps the latest census for the metrics and the console, with the rates that follow from the one
 * before, and chooses the topics and readers that get series of their own. */
#pragma once
#include "dataplane/census/census.h"

struct rj_ledger {
    struct rj_census *census; /* NULL before the first. */
    uint64_t taken_ns;
    uint64_t max_named; /* Of topics, and again of readers. */
    /* What the others have gained while they had no name, so these never fall. */
    struct rj_tally unnamed_in;
    struct rj_tally unnamed_out;

    /* Its own. */
    pthread_mutex_t lock;
    struct rj_errand *counting;
    uint64_t started_ns;
    uint64_t reuse_until_ns;
    uint64_t rated_ns;
};

void rj_ledger_init(struct rj_ledger *ledger, uint64_t max_named, uint64_t now_ns);
/* Before the data plane is destroyed. */
void rj_ledger_fini(struct rj_ledger *ledger);

/* Brings it up to date, and keeps other threads out until it is closed. A census serves for ten
 * times as long as it took, which bounds what readers can cost the dispatchers. If a new one takes
 * over a few seconds, the old one stays for now. */
void rj_ledger_open(struct rj_ledger *ledger, struct rj_plant *plant);
void rj_ledger_close(struct rj_ledger *ledger);

/* The part of that which follows a census. It takes `census`. */
void rj_ledger_enter(struct rj_ledger *ledger, struct rj_census *census, uint64_t taken_ns);
