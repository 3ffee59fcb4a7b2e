/* The role that owns connections: it turns their bytes into requests, and replies into bytes.
 * Thread: its core. A turn reads, lets the core's other roles work, writes, and finishes. */
#pragma once
#include "dataplane/core/request.h"
#include "dataplane/net/transport.h"

/* Why a connection ended: constant, label. */
#define RJ_CLOSE_REASONS(X)               \
    X(PEER, "peer_closed")                \
    X(BROKEN, "network_error")            \
    X(TLS, "tls_failed")                  \
    X(IDLE, "idle")                       \
    X(OVERSIZED, "oversized_frame")       \
    X(UNDECODABLE, "undecodable_frame")   \
    X(DISMISSED, "refused_request")       \
    X(STALLED, "stalled_on_memory")       \
    X(NO_MEMORY, "out_of_memory")         \
    X(TOTAL_LIMIT, "max_connections")     \
    X(RATE_LIMIT, "max_connection_rate")  \
    X(IP_LIMIT, "max_connections_per_ip") \
    X(STOPPING, "shutdown")

enum rj_close_reason {
#define X(constant, label) RJ_CLOSE_##constant,
    RJ_CLOSE_REASONS(X)
#undef X
    RJ_CLOSE_REASON_COUNT
};

#define RJ_IO_COUNTERS(X)                                                                       \
    X(accepted, "ramjet_connections_accepted_total", "Connections accepted.")                   \
    X(received_bytes, "ramjet_received_bytes_total", "Bytes received from clients.")            \
    X(sent_bytes, "ramjet_sent_bytes_total", "Bytes sent to clients.")                          \
    X(pauses, "ramjet_connection_pauses_total", "Times that a connection ran out of credit.")   \
    X(in_flight, "ramjet_requests_in_flight", "Requests that have been read and not answered.") \
    X(calls_failed, "ramjet_client_calls_failed_total", "Calls to clients that got no answer.")

struct rj_io_counters {
#define X(member, name, help) struct rj_counter member;
    RJ_IO_COUNTERS(X)
#undef X
    struct rj_counter closed[RJ_CLOSE_REASON_COUNT];
};

struct rj_io;

/* The events to create its transport with, whose context is the rj_io. */
extern const struct rj_stream_events rj_io_events;

RJ_MUST_USE enum rj_err rj_io_create(struct rj_plant *plant, unsigned number, struct rj_io **out);
/* No role runs any more. Releases what unanswered requests hold, from whichever pool. */
void rj_io_abandon(struct rj_io *io);
/* Accepts NULL. Every block of its pool has been released. */
void rj_io_destroy(struct rj_io *io);

/* Gives it a second transport, borrowed, for the listeners on the DPDK port. Call it first. */
void rj_io_use_dpdk(struct rj_io *io, struct rj_transport *dpdk);
/* Opens its listeners on the transport, which is borrowed. Failures are reported. */
RJ_MUST_USE enum rj_err rj_io_start(struct rj_io *io, struct rj_transport *transport,
                                    struct rj_time now);

/* Each does a bounded batch, and returns how much that was. */
unsigned rj_io_begin_turn(struct rj_io *io, struct rj_time now);
unsigned rj_io_read(struct rj_io *io);
unsigned rj_io_write(struct rj_io *io);
void rj_io_finish_turn(struct rj_io *io);
/* Within a turn: goes on with a step of the transport that was cut short, if there was one. */
unsigned rj_io_receive_more(struct rj_io *io);

/* The core is about to sleep. Returns when it must step again if nothing wakes it. */
uint64_t rj_io_prepare_sleep(struct rj_io *io, struct rj_time now);
/* True once the broker is stopping and this role is done with its transport. */
bool rj_io_has_stopped(const struct rj_io *io);

/* No role runs any more. Turns away the connections that were dealt to it too late. */
void rj_io_finish(struct rj_io *io);

/* Any thread may read the counters. */
struct rj_station *rj_io_station(struct rj_io *io);
const struct rj_io_counters *rj_io_counters(const struct rj_io *io);
