#include "dataplane/kafka/cluster/view.h"

#include "dataplane/kafka/state.h"

/* The one whose address the client has been given. */
static const char *listener_of(const struct rj_dataplane_settings *settings,
                               const struct rj_peer *peer)
{
    for (unsigned i = 0; i < settings->listener_count; i++) {
        const struct rj_listener_settings *listener = &settings->listeners[i];
        struct rj_address address = rj_listener_address(listener);
        if (listener->service == RJ_SERVICE_KAFKA &&
            memcmp(&address, &peer->broker, sizeof address) == 0) {
            return listener->name;
        }
    }
    return "";
}

bool rj_kafka_view_init(struct rj_kafka_view *view, const struct rj_station *at,
                        const struct rj_request *req)
{
    const struct rj_kafka_cluster *cluster = &rj_kafka_of(at)->cluster;
    if (!rj_kafka_is_clustered(&at->plant->settings)) {
        view->node_count = view->up_count = 1;
        view->addresses[RJ_KAFKA_CONTROLLER] = req->peer->broker;
        return true;
    }
    uint16_t self = cluster->self;
    const char *listener = listener_of(&at->plant->settings, req->peer);
    view->node_count = view->up_count = 0;
    for (struct rj_kafka_node node;
         self != 0 && rj_chart_node(at->catalog, (uint16_t)(view->node_count + 1), &node);) {
        uint16_t id = ++view->node_count;
        struct rj_address *address = &view->addresses[id];
        if (id == self) {
            *address = req->peer->broker;
        } else if (!node.up || (id == RJ_KAFKA_CONTROLLER && cluster->controller_is_lost) ||
                   !rj_kafka_node_address(&node, listener, address)) {
            *address = (struct rj_address){0};
        }
        view->up_count = (uint16_t)(view->up_count + rj_kafka_view_has(view, id));
    }
    return self != 0;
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
