/* The leader's end of one link: it finds where the follower's log parts from its own, and sends all
 * from there on, or else a copy of the store. Thread: one for each relay, which may block on the
 * disk. */
#pragma once
#include "store/replica/quorum.h"
#include "store/replica/replica.h"

struct rj_relay;

/* Borrows all four. RJ_ERR_FULL when the quorum has no tap for it. */
RJ_MUST_USE enum rj_err rj_relay_create(const struct rj_replica *replica, struct rj_store *store,
                                        struct rj_quorum *quorum, struct rj_pipe *pipe,
                                        uint64_t now_ns, struct rj_relay **out);
void rj_relay_destroy(struct rj_relay *relay);

/* Does a bounded amount. RJ_OK: it has more to do. RJ_ERR_WAIT: step again when the pipe has input,
 * or room if it is sending, when its bell rings, or at its deadline. Anything else ends the link.
 */
RJ_MUST_USE enum rj_err rj_relay_step(struct rj_relay *relay, uint64_t now_ns);

struct rj_doorbell *rj_relay_bell(const struct rj_relay *relay);
const struct rj_wire *rj_relay_wire(const struct rj_relay *relay);
