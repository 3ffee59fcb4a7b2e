#include "dataplane/kafka/cluster/view.h"

#include "dataplane/core/standing.h"
#include "dataplane/kafka/state.h"

/* 0 until it has joined. A follower learns of that only from its catalog. */
static uint16_t own_node(const struct rj_station *at)
{
    if (!rj_kafka_is_clustered(&at->plant->settings)) {
        return RJ_KAFKA_CONTROLLER;
    }
    uint16_t self = rj_kafka_of(at)->cluster.self;
    return self == 0 && rj_plant_standing(at->plant) == RJ_ERR_NOT_LEADER
               ? rj_chart_node_named(at->catalog, rj_slice_of_text(at->broker->name))
               : self;
}

int32_t rj_kafka_own_id(const struct rj_station *at)
{
    struct rj_replica_roster roster;
    return rj_plant_read_roster(at->plant, &roster) ? rj_kafka_member_id(own_node(at), roster.self)
                                                    : own_node(at);
}

static void read_chart(struct rj_kafka_view *view)
{
    const struct rj_station *at = view->at;
    bool controller_is_lost = rj_kafka_of(at)->cluster.controller_is_lost;
    for (struct rj_kafka_node node;
         rj_chart_node(at->catalog, (uint16_t)(view->node_count + 1), &node);) {
        uint16_t id = ++view->node_count;
        (void)rj_kafka_node_crew(&node, &view->crews[id]);
        if (!node.up || (id == RJ_KAFKA_CONTROLLER && controller_is_lost) ||
            !rj_kafka_node_address(&node, view->listener, &view->addresses[id])) {
            view->addresses[id] = (struct rj_address){0};
        }
    }
}

/* The roster is fresher than the chart. */
static void read_group(struct rj_kafka_view *view, const struct rj_replica_roster *roster,
                       const struct rj_peer *peer)
{
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        const struct rj_address *address = rj_replicas_address(roster, seat, view->at->plant, peer);
        view->fellows[seat] = address != NULL ? *address : (struct rj_address){0};
    }
    view->crews[view->self] = rj_kafka_crew_of(roster);
    view->addresses[view->self] = view->fellows[roster->leader];
    view->is_behind = rj_replicas_left_us_behind(roster);
}

const char *rj_kafka_view_init(struct rj_kafka_view *view, const struct rj_station *at,
                               const struct rj_request *req)
{
    view->at = at;
    view->listener = at->plant->settings.listeners[req->peer->listener].name;
    view->node_count = 0;
    view->is_behind = false;
    struct rj_replica_roster roster;
    bool replicated = rj_plant_read_roster(at->plant, &roster);
    if (replicated && rj_replicas_are_lost(&roster)) {
        return "this member of the replica group does not know which one leads";
    }
    if ((view->self = own_node(at)) == 0) {
        return "this broker is yet to join the cluster of kafka.controller";
    }
    if (rj_kafka_is_clustered(&at->plant->settings)) {
        read_chart(view);
    } else {
        view->node_count = 1;
    }
    if (replicated) {
        read_group(view, &roster, req->peer);
    } else {
        view->crews[view->self] = (struct rj_kafka_crew){0};
        view->addresses[view->self] = req->peer->broker;
    }
    return NULL;
}

int32_t rj_kafka_view_leader(const struct rj_kafka_view *view, uint16_t node)
{
    if (!rj_kafka_view_has(view, node)) {
        return -1;
    }
    const struct rj_kafka_crew *crew = &view->crews[node];
    return crew->seated != 0 ? rj_kafka_member_id(node, crew->leader) : node;
}

bool rj_kafka_view_broker(const struct rj_kafka_view *view, uint16_t node, unsigned seat,
                          int32_t *id, struct rj_address *address)
{
    const struct rj_kafka_crew *crew = &view->crews[node];
    if (seat == crew->leader) {
        *id = rj_kafka_view_leader(view, node);
        *address = view->addresses[node];
        return *id >= 0;
    }
    if ((crew->listed >> seat & 1) == 0) {
        return false;
    }
    *id = rj_kafka_member_id(node, seat);
    if (node == view->self) {
        *address = view->fellows[seat];
        return address->ip_bytes > 0;
    }
    struct rj_kafka_node charted;
    return rj_kafka_view_has(view, node) && rj_chart_node(view->at->catalog, node, &charted) &&
           rj_kafka_follower_address(&charted, seat, view->listener, address);
}

void rj_kafka_wish_for(const struct rj_station *at, struct rj_slice topic)
{
    struct rj_kafka_cluster *cluster = &rj_kafka_of(at)->cluster;
    if (pthread_mutex_trylock(&cluster->lock) != 0) {
        return;
    }
    size_t i = 0;
    while (i < cluster->wish_count &&
           !rj_slice_equal(rj_slice_of_text(cluster->wishes[i]), topic)) {
        i++;
    }
    if (i == cluster->wish_count && i < RJ_KAFKA_MAX_WISHES) {
        *rj_slice_copy((uint8_t *)cluster->wishes[cluster->wish_count++], topic) = '\0';
    }
    (void)pthread_mutex_unlock(&cluster->lock);
}
