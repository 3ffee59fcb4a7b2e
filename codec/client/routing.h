/* A topic's route as a client uses it: brokers in the order of their names, and their queues
 * numbered through in that order, as Java lists them. */
#pragma once
#include "codec/base/error.h"
#include "codec/base/slice.h"

#define RJ_ROUTING_NAME_MAX_BYTES 127

enum rj_queue_use {
    RJ_READING,
    RJ_WRITING,
};

struct rj_routing_broker {
    const char *cluster;
    const char *name;
    const char *address; /* The master's, or empty. */
    /* By rj_queue_use. 0 without that permission, and for writing without a master. */
    int32_t queues[2];
    void *owner_data; /* Starts NULL. */
};

/* One allocation, released with free(). */
struct rj_routing {
    size_t queues[2]; /* On all brokers; at most RJ_MAX_ASSIGNED_QUEUES. */
    size_t broker_count;
    struct rj_routing_broker brokers[];
};

/* Reads the reply to code 105. RJ_ERR_TOO_LARGE for too many queues or too long a name. */
RJ_MUST_USE enum rj_err rj_routing_decode(struct rj_slice body, struct rj_routing **out);

/* Turns the route of TBW102 into the one that a new topic will have. */
void rj_routing_borrow(struct rj_routing *routing);

/* The broker of the queue numbered `index`, which exists, and the queue's id there. */
struct rj_routing_broker *rj_routing_queue(struct rj_routing *routing, enum rj_queue_use use,
                                           size_t index, int32_t *queue_id);

/* The broker of that name, or NULL. A NULL name finds the first. */
struct rj_routing_broker *rj_routing_find(struct rj_routing *routing, const char *name);

/* The number of the queue that Java's SelectMessageQueueByHash picks for a key, among `count`. */
size_t rj_routing_index_of_key(struct rj_slice key, size_t count);
