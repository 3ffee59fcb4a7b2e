/* Sends a copy of a leader's store, while it runs, to a copier. Thread: its relay's.
 *
 * Retention may take parts of the log meanwhile, so it goes in rounds: each reads the checkpoint,
 * and then sends the log up to the committed mark. The last is one in whose part of the log
 * retention took nothing. Whatever the copy lacks was then given up by a TRIM entry that it has, so
 * it is what a crash of the leader at that mark could have left. */
#pragma once
#include "store/replica/decrees.h"

struct rj_store;

struct rj_shipment {
    struct rj_store *store;
    struct rj_decree checkpoint;
    size_t checkpoint_at;
    uint64_t round_start;
    uint64_t round_end;
    bool log_is_sent;
    bool is_over;

    uint8_t *memory; /* It holds the log from `read_start` to `read_end`. */
    uint64_t read_start;
    uint64_t read_end;
    uint64_t at;
    const uint8_t *piece_end; /* Of the bulk that was last posted. */
};

RJ_MUST_USE enum rj_err rj_shipment_init(struct rj_shipment *shipment, struct rj_store *store);
/* Accepts a zeroed one. */
void rj_shipment_fini(struct rj_shipment *shipment);

/* Makes one read at most, and posts a memo unless it finds only holes. RJ_ERR_WAIT at the end. */
RJ_MUST_USE enum rj_err rj_shipment_post_next(struct rj_shipment *shipment, struct rj_wire *wire);
