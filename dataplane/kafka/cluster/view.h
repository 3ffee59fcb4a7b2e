/* The cluster as one client is told of it. A broker that is in none shows itself alone.
 * Thread: any station's, within one step. */
#pragma once
#include "dataplane/kafka/topics.h"
#include "store/settings.h"

struct rj_kafka_view {
    uint16_t node_count;
    uint16_t self;
    bool is_behind; /* This member's catalog may lack topics. */
    /* By node: where it, or its leader, serves the client's listener. No IP if it is down. */
    struct rj_address addresses[RJ_KAFKA_MAX_NODES + 1];
    struct rj_kafka_crew crews[RJ_KAFKA_MAX_NODES + 1]; /* Zeroed for a single broker. */

    const struct rj_station *at;
    const char *listener;
    struct rj_address fellows[RJ_MAX_REPLICAS]; /* Of this broker's own group. */
};

/* NULL, or why it has no view to give. Then no node is up. */
const char *rj_kafka_view_init(struct rj_kafka_view *view, const struct rj_station *at,
                               const struct rj_request *req);

static inline bool rj_kafka_view_has(const struct rj_kafka_view *view, uint16_t node)
{
    return node > 0 && node <= view->node_count && view->addresses[node].ip_bytes > 0;
}

/* To clients, a single broker has its node's id, and each member of a replica group one of these.
 */
static inline int32_t rj_kafka_member_id(uint16_t node, unsigned seat)
{
    return 1000 * node + 1 + (int32_t)seat;
}

int32_t rj_kafka_own_id(const struct rj_station *at);

/* The id of the broker that leads the node's partitions, or -1 while it is down. */
int32_t rj_kafka_view_leader(const struct rj_kafka_view *view, uint16_t node);
/* False if clients are not to be told of a broker in that seat. A single one has seat 0. */
bool rj_kafka_view_broker(const struct rj_kafka_view *view, uint16_t node, unsigned seat,
                          int32_t *id, struct rj_address *address);

/* Asks the controller to create a topic, by its stored name. A wish may be lost, so the client must
 * be told to ask again. */
void rj_kafka_wish_for(const struct rj_station *at, struct rj_slice topic);
