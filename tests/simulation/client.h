/* One kind of client. It talks to the broker through network.h, tells model.h what it learns about
 * messages, and checks its own protocol's promises with `expect`.
 *
 * No call waits. `audit` and `finish` are called again after each step of the broker until they
 * give true; the network is calm meanwhile, and world.pass tells one such series from the next. */
#pragma once
#include <stdbool.h>

struct client {
    const char *name;
    /* A seed begins: forget all, and add the connections. */
    void (*begin)(void);
    /* Start one random request, or none. */
    void (*act)(void);
    /* The broker has just started, and its disk may be full: check what it has kept. May be NULL.
     */
    bool (*audit)(void);
    /* The faults are over: bring all that is open to its end. May be NULL. */
    bool (*finish)(void);
};

/* Each is a file, and they audit and finish in this order. The first makes the topics and groups.
 */
#define CLIENTS(X)           \
    X(rocketmq_admin)        \
    X(rocketmq_reader)       \
    X(rocketmq_popper)       \
    X(rocketmq_transactions) \
    X(rocketmq_timers)       \
    X(stomp_client)          \
    X(kafka_fetcher)         \
    X(kafka_producer)        \
    X(rocketmq_producer)

#define X(name) extern const struct client name;
CLIENTS(X)
#undef X
