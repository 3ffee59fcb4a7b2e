/* The cluster as one client is told of it. A broker that is in none shows itself alone.
 * Thread: any station's, within one step. */
#pragma once
#include "dataplane/kafka/topics.h"

struct rj_kafka_view {
    uint16_t node_count;
    uint16_t up_count;
    /* By id: where the node serves the client's listener. It has no IP if the node is down. */
    struct rj_address addresses[RJ_KAFKA_MAX_NODES + 1];
};

/* False if the broker is yet to join its cluster. Then no node is up. */
bool rj_kafka_view_init(struct rj_kafka_view *view, const struct rj_station *at,
                        const struct rj_request *req);

static inline bool rj_kafka_view_has(const struct rj_kafka_view *view, uint16_t node)
{
    return node > 0 && node <= view->node_count && view->addresses[node].ip_bytes > 0;
}

/* As responses name it: -1 while it is down. */
static inline int32_t rj_kafka_view_controller(const struct rj_kafka_view *view)
{
    return rj_kafka_view_has(view, RJ_KAFKA_CONTROLLER) ? RJ_KAFKA_CONTROLLER : -1;
}

/* Asks the controller to create a topic, by its stored name. A wish may be lost, so the client must
 * be told to ask again. */
void rj_kafka_wish_for(const struct rj_station *at, struct rj_slice topic);
