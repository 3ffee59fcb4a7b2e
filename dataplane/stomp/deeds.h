/* A list of changes to the store that belong together: messages to add and leases to change. It is
 * built on an I/O role, and lies in a request's `scratch`. The journal stores it as it is, so its
 * layout is part of the format in docs/durability.md.
 * Thread: whichever holds the list. */
#pragma once
#include "codec/rocketmq/record.h"
#include "dataplane/stomp/state.h"
#include "store/shard/lending.h"

/* What a list takes in the log, which must hold it in one append. */
#define RJ_STOMP_MAX_DEEDS_BYTES (7 * RJ_MIB)

struct rj_stomp_deed {
    enum rj_stomp_deed_kind {
        RJ_STOMP_STORE = 1,
        RJ_STOMP_SETTLE = 2,
    } kind;
    uint64_t
        queue_key; /* For a message, a number to pick a queue by until its topic is resolved. */
    /* A message. */
    unsigned use;
    struct rj_slice record;
    /* Leases. Unless they are closed there is one, and its `due_ms` is a delay. */
    uint64_t group_id;
    struct rj_lease_run run;
};

/* Starts zeroed but for its pool. After a failure it holds what it did before. */
struct rj_stomp_deeds {
    struct rj_pool *pool;
    struct rj_block *block;
    uint64_t log_bytes;
    uint32_t last_at;
    enum rj_err err; /* RJ_ERR_TOO_LARGE or RJ_ERR_NO_MEMORY. */
};

void rj_stomp_add_message(struct rj_stomp_deeds *deeds, const struct rj_record *record,
                          unsigned use, uint64_t spread);
void rj_stomp_add_settlement(struct rj_stomp_deeds *deeds, uint64_t group_id, uint64_t queue_key,
                             uint64_t offset, struct rj_lease_terms terms);

/* The dispatchers that own its queues, as bits. */
uint64_t rj_stomp_deeds_path(const struct rj_station *at, struct rj_slice deeds);

/* On a dispatcher: gives each message of the request's list its queue, creating topics as needed.
 * False sets the verdict. */
bool rj_stomp_resolve_deeds(struct rj_station *at, struct rj_request *req,
                            enum rj_verdict *verdict);

/* The lanes that an append is for. */
struct rj_stomp_lanes {
    uint64_t bits[RJ_LANES / 64];
};

static inline bool rj_stomp_lanes_have(const struct rj_stomp_lanes *lanes, unsigned lane)
{
    return (lanes->bits[lane / 64] >> lane % 64 & 1) != 0;
}

/* The start of the state of a request that does deeds. */
struct rj_stomp_doing {
    struct rj_stomp_lanes lanes;
    size_t resolved_bytes;
};

/* Sets the request's `lanes` to those of this dispatcher that its list touches. */
void rj_stomp_choose_lanes(struct rj_station *at, struct rj_request *req);
/* Prepares the request's append for the deeds in its lanes. False for lack of memory. */
RJ_MUST_USE bool rj_stomp_prepare_append(struct rj_station *at, struct rj_request *req);
void rj_stomp_write_deeds(struct rj_append *append, struct rj_shard *shard);

/* Does the request's deeds, with one append on each dispatcher from the lowest up. */
rj_step_fn rj_stomp_do_deeds;

/* On an I/O role: takes the list, and does it apart from any frame. If it cannot, it gives the
 * list's leases back, and keeps trying that. */
void rj_stomp_post_deeds(struct rj_stomp_role *role, struct rj_stomp_deeds *deeds);
/* The same for settlements, at least one, which a job that is at home takes with it. When it is
 * back, pass its request to rj_stomp_give_back_if_failed. */
void rj_stomp_send_settlements(struct rj_stomp_job *job, struct rj_stomp_deeds *deeds);
/* A `cleanup` for a frame's request: if that has failed, its leases are given back. */
void rj_stomp_give_back_if_failed(struct rj_request *req, struct rj_stomp_role *role);
