/* The deliveries that a subscription has yet to acknowledge, in their order. Each call takes
 * constant time on average, in whatever order they end. Thread: the subscription's I/O role. */
#pragma once
#include "codec/base/basics.h"

struct rj_stomp_delivery {
    uint64_t position; /* The message's id. */
    uint64_t queue_key;
    uint64_t offset;
    uint32_t count; /* Of its deliveries, with this one. */
};

/* Starts zeroed, and holds no memory once `open` is 0 and it has been tidied. */
struct rj_stomp_unacked {
    struct rj_stomp_unacked_place *places; /* Ended ones keep theirs until all are taken. */
    uint32_t first;
    uint32_t taken;
    uint32_t capacity;
    uint32_t open;
};

/* `*total` sums the capacities of many lists. False without memory. */
RJ_MUST_USE bool rj_stomp_unacked_add(struct rj_stomp_unacked *list,
                                      struct rj_stomp_delivery delivery, uint64_t *total);
bool rj_stomp_unacked_has(const struct rj_stomp_unacked *list, uint64_t position);
/* Each removes and returns a delivery, which must be there. */
struct rj_stomp_delivery rj_stomp_unacked_take(struct rj_stomp_unacked *list, uint64_t position);
struct rj_stomp_delivery rj_stomp_unacked_take_oldest(struct rj_stomp_unacked *list);
/* Frees the memory of a list that is empty. */
void rj_stomp_unacked_tidy(struct rj_stomp_unacked *list, uint64_t *total);
