/* For a protocol that does work of its own on the I/O roles, such as pushing messages.
 * Thread: the I/O role of the station or of the peer. */
#pragma once
#include "dataplane/core/request.h"

/* Requests that one role's protocols make themselves, and that are away at once. */
#define RJ_MAX_OWN_REQUESTS 262144

struct rj_resident {
    /* In each turn: does a bounded batch, and returns how much that was. */
    unsigned (*step)(struct rj_station *at);
    /* When it needs a turn, or RJ_NEVER. */
    uint64_t (*deadline_ns)(struct rj_station *at);
    /* True when none of its own requests is away. */
    bool (*is_home)(const struct rj_station *at);
    /* No role runs any more: releases what its own requests hold. */
    void (*abandon)(struct rj_station *at);
    /* The peer has read, and little or nothing is left for it. It may only make a note. */
    void (*on_drained)(struct rj_station *at, struct rj_peer *peer);
    /* A connection is closed unless rj_peer_keep comes this soon after its opening. */
    uint64_t keep_within_ns;
};

/* Sends a request with no connection and no frame to the dispatcher `owner`. Its `peer` gives only
 * the protocol. When it is done it comes back to this role, which calls its `cleanup`. */
void rj_io_send_own(struct rj_station *at, struct rj_request *req);

/* False once the peer is to get nothing but the replies that it is owed. */
bool rj_peer_is_open(const struct rj_peer *peer);
size_t rj_peer_backlog_bytes(const struct rj_peer *peer);
/* Room for whole frames of exactly `bytes` at the end of its output, which the caller fills at
 * once. NULL closes the connection, for lack of memory. */
uint8_t *rj_peer_write(struct rj_peer *peer, size_t bytes);
/* Closes it once its output has left. */
void rj_peer_dismiss(struct rj_peer *peer);

/* From now on the protocol, and not net.idle_timeout, says how long it may be silent. */
void rj_peer_keep(struct rj_peer *peer);
/* How long it has sent nothing, not counting while the broker was not reading. */
uint64_t rj_peer_silence_ns(const struct rj_peer *peer);
/* How long it has been sent nothing, and has had nothing waiting. */
uint64_t rj_peer_lull_ns(const struct rj_peer *peer);
