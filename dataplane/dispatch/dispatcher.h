/* The role that runs processors against one shard of the store. Thread: its core. */
#pragma once
#include "dataplane/core/request.h"

struct rj_dispatcher;

RJ_MUST_USE enum rj_err rj_dispatcher_create(struct rj_plant *plant, unsigned number,
                                             struct rj_dispatcher **out);
/* Accepts NULL. Every block of its pool has been released. */
void rj_dispatcher_destroy(struct rj_dispatcher *dispatcher);
struct rj_station *rj_dispatcher_station(struct rj_dispatcher *dispatcher);

/* Does a bounded batch, and returns how much that was. */
unsigned rj_dispatcher_step(struct rj_dispatcher *dispatcher, struct rj_time now);
/* When it must step again if its bell stays silent, or RJ_NEVER. */
uint64_t rj_dispatcher_deadline_ns(const struct rj_dispatcher *dispatcher);

/* Takes a request from a thread that has no link to it. A NULL step ends the request. */
void rj_dispatcher_post(struct rj_dispatcher *dispatcher, struct rj_request *req);

/* On a dispatcher: copies the frame out of the receive buffer, so that it outlasts an append. False
 * when there is no memory. */
RJ_MUST_USE bool rj_dispatcher_keep_frame(struct rj_station *at, struct rj_request *req);

/* On a dispatcher: a block for a request to keep while it waits for the station's pool. It must be
 * within a small multiple of the frame, which credit bounds. NULL when there is no memory. */
struct rj_block *rj_dispatcher_take_scratch(struct rj_station *at, size_t bytes);

/* On a dispatcher: the verdict for a consumer whose selection gave RJ_ERR_WAIT. It is RJ_RETRY, but
 * in line for the disk, so that thousands can wait at no cost to the others. */
RJ_MUST_USE enum rj_verdict rj_dispatcher_stall(struct rj_station *at);

/* The step of the request, with no row, by which an I/O role tells of a connection's end. */
enum rj_verdict rj_dispatcher_farewell(struct rj_station *at, struct rj_request *req);

/* Any thread. */
uint64_t rj_dispatcher_parked_count(const struct rj_dispatcher *dispatcher);
