#include "dataplane/kafka/cluster/chart.h"

#include <stdio.h>

#include "dataplane/core/standing.h"
#include "store/os/report.h"

/* A replica group's further entries among the listeners have names that no listener can. */
#define CREW_ENTRY "#"
#define FOLLOWER_ENTRY "#%u %s"

enum {
    CREW_BYTES = 12,
    ENTRY_NAME_BYTES = RJ_LISTENER_NAME_BYTES + 16
};

enum rj_err rj_kafka_cluster_init(struct rj_kafka_cluster *cluster, const struct rj_plant *plant)
{
    const struct rj_dataplane_settings *settings = &plant->settings;
    const struct rj_catalog *catalog = rj_store_catalog(plant->store);
    (void)pthread_mutex_init(&cluster->lock, NULL);
    cluster->self = rj_chart_node_named(catalog, rj_slice_of_text(settings->broker.name));
    bool listens = false;
    for (unsigned i = 0; i < settings->listener_count; i++) {
        listens |= settings->listeners[i].service == RJ_SERVICE_KAFKA;
    }
    struct rj_kafka_node controller;
    if (listens && !settings->kafka.leaves_cluster &&
        rj_chart_node(catalog, RJ_KAFKA_CONTROLLER, &controller) &&
        !rj_slice_equal(controller.name, rj_slice_of_text(settings->kafka.controller))) {
        rj_report(RJ_ERROR,
                  "the store belongs to the Kafka cluster of %.*s; set kafka.controller to that, "
                  "or start once with kafka.leave_cluster = true, which renumbers its partitions",
                  RJ_SLICE_ARGS(controller.name));
        return RJ_ERR_INVALID;
    }
    return RJ_OK;
}

void rj_kafka_cluster_fini(struct rj_kafka_cluster *cluster)
{
    (void)pthread_mutex_destroy(&cluster->lock);
}

static struct rj_builder begin_name(enum rj_chart_sort sort, uint8_t memory[RJ_CHART_NAME_BYTES])
{
    struct rj_builder name = rj_builder_over(memory, RJ_CHART_NAME_BYTES);
    rj_builder_u8(&name, (uint8_t)sort);
    return name;
}

struct rj_slice rj_chart_node_name(uint16_t id, uint8_t memory[RJ_CHART_NAME_BYTES])
{
    struct rj_builder name = begin_name(RJ_CHART_NODE, memory);
    rj_builder_be16(&name, id); /* So that names sort as ids do. */
    return rj_builder_slice(&name);
}

struct rj_slice rj_chart_table_name(struct rj_slice topic, uint8_t memory[RJ_CHART_NAME_BYTES])
{
    struct rj_builder name = begin_name(RJ_CHART_TABLE, memory);
    rj_builder_put(&name, topic);
    return rj_builder_slice(&name);
}

struct rj_slice rj_chart_shelf_name(struct rj_slice topic, struct rj_kafka_holding holding,
                                    uint8_t memory[RJ_CHART_NAME_BYTES])
{
    struct rj_builder name = begin_name(RJ_CHART_SHELF, memory);
    rj_builder_le16(&name, holding.node);
    rj_builder_le64(&name, holding.topic_id);
    rj_builder_put(&name, topic);
    return rj_builder_slice(&name);
}

static void put_word(struct rj_builder *out, struct rj_slice word)
{
    rj_builder_u8(out, (uint8_t)word.len);
    rj_builder_put(out, word);
}

static struct rj_slice take_word(struct rj_cursor *cur)
{
    return rj_cursor_take(cur, rj_cursor_u8(cur));
}

void rj_kafka_node_encode(struct rj_builder *out, const struct rj_kafka_node *node)
{
    rj_builder_u8(out, node->up);
    rj_builder_le64(out, node->founding);
    put_word(out, node->name);
    rj_builder_put(out, node->listeners);
}

bool rj_kafka_node_decode(struct rj_slice text, struct rj_kafka_node *out)
{
    struct rj_cursor cur = rj_cursor_over(text);
    out->up = rj_cursor_u8(&cur) != 0;
    out->founding = rj_cursor_le64(&cur);
    out->name = take_word(&cur);
    out->listeners = cur.rest;
    return !cur.failed && out->name.len > 0 && out->name.len < RJ_BROKER_NAME_BYTES &&
           text.len <= RJ_KAFKA_NODE_BYTES;
}

void rj_kafka_listeners_encode(struct rj_builder *out, const struct rj_dataplane_settings *settings)
{
    for (unsigned i = 0; i < settings->listener_count; i++) {
        const struct rj_listener_settings *listener = &settings->listeners[i];
        if (listener->service == RJ_SERVICE_KAFKA) {
            struct rj_address address = rj_listener_address(listener);
            char text[RJ_ADDRESS_TEXT_BYTES];
            put_word(out, rj_slice_of_text(listener->name));
            put_word(out, rj_slice_of_text(rj_address_format(&address, text)));
        }
    }
}

struct rj_kafka_crew rj_kafka_crew_of(const struct rj_replica_roster *roster)
{
    /* Clients wait for every listed broker when they list groups, so one that is down is left out,
     * as Kafka does. Those that remain include one of any later majority. */
    bool needs_majority = 2 * roster->min_in_sync > rj_replicas_count(roster);
    struct rj_kafka_crew crew = {.epoch = roster->epoch, .leader = (uint8_t)roster->leader};
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        const struct rj_roster_seat *member = &roster->seats[seat];
        uint8_t bit = (uint8_t)(rj_replicas_have(roster, seat) << seat);
        bool listed = member->present || member->in_sync || seat == roster->self ||
                      seat == roster->leader || !needs_majority;
        crew.seated |= bit;
        crew.in_sync |= member->in_sync ? bit : 0;
        crew.listed |= listed ? bit : 0;
    }
    return crew;
}

static void put_follower(struct rj_builder *out, unsigned seat, const struct rj_door *door)
{
    char name[ENTRY_NAME_BYTES];
    char address[RJ_ADDRESS_TEXT_BYTES];
    (void)snprintf(name, sizeof name, FOLLOWER_ENTRY, seat, door->listener);
    (void)rj_address_format(&door->broker, address);
    if (out->len + 2 + strlen(name) + strlen(address) <= RJ_KAFKA_NODE_BYTES) {
        put_word(out, rj_slice_of_text(name));
        put_word(out, rj_slice_of_text(address));
    }
}

void rj_kafka_crew_encode(struct rj_builder *out, const struct rj_replica_roster *roster)
{
    struct rj_kafka_crew crew = rj_kafka_crew_of(roster);
    put_word(out, RJ_LITERAL(CREW_ENTRY));
    rj_builder_u8(out, CREW_BYTES);
    rj_builder_le64(out, crew.epoch);
    rj_builder_u8(out, crew.leader);
    rj_builder_u8(out, crew.seated);
    rj_builder_u8(out, crew.in_sync);
    rj_builder_u8(out, crew.listed);
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        const struct rj_whereabouts *member = &roster->seats[seat].at;
        for (unsigned i = 0; seat != roster->leader && i < member->door_count; i++) {
            if (member->doors[i].service == RJ_SERVICE_KAFKA) {
                put_follower(out, seat, &member->doors[i]);
            }
        }
    }
}

/* Empty if there is none. */
static struct rj_slice find_entry(const struct rj_kafka_node *node, const char *wanted)
{
    for (struct rj_cursor cur = rj_cursor_over(node->listeners); cur.rest.len > 0 && !cur.failed;) {
        struct rj_slice name = take_word(&cur);
        struct rj_slice value = take_word(&cur);
        if (!cur.failed && rj_slice_equal(name, rj_slice_of_text(wanted))) {
            return value;
        }
    }
    return RJ_LITERAL("");
}

bool rj_kafka_node_address(const struct rj_kafka_node *node, const char *listener,
                           struct rj_address *out)
{
    return rj_address_parse(find_entry(node, listener), out) == RJ_OK;
}

bool rj_kafka_follower_address(const struct rj_kafka_node *node, unsigned seat,
                               const char *listener, struct rj_address *out)
{
    char name[ENTRY_NAME_BYTES];
    (void)snprintf(name, sizeof name, FOLLOWER_ENTRY, seat, listener);
    return rj_kafka_node_address(node, name, out);
}

bool rj_kafka_node_crew(const struct rj_kafka_node *node, struct rj_kafka_crew *out)
{
    struct rj_cursor cur = rj_cursor_over(find_entry(node, CREW_ENTRY));
    out->epoch = rj_cursor_le64(&cur);
    out->leader = rj_cursor_u8(&cur);
    out->seated = rj_cursor_u8(&cur);
    out->in_sync = rj_cursor_u8(&cur);
    out->listed = rj_cursor_u8(&cur);
    if (cur.failed || out->leader >= RJ_MAX_REPLICAS) {
        *out = (struct rj_kafka_crew){0};
    }
    return out->seated != 0;
}

bool rj_chart_node(const struct rj_catalog *catalog, uint16_t id, struct rj_kafka_node *out)
{
    uint8_t memory[RJ_CHART_NAME_BYTES];
    const struct rj_object *node =
        rj_catalog_find(catalog, RJ_CHART, rj_chart_node_name(id, memory));
    return id <= RJ_KAFKA_MAX_NODES && node != NULL && rj_kafka_node_decode(node->is.text, out);
}

uint16_t rj_chart_node_named(const struct rj_catalog *catalog, struct rj_slice name)
{
    struct rj_kafka_node node;
    for (uint16_t id = RJ_KAFKA_CONTROLLER; rj_chart_node(catalog, id, &node); id++) {
        if (rj_slice_equal(node.name, name)) {
            return id;
        }
    }
    return 0;
}

const struct rj_object *rj_chart_table(const struct rj_catalog *catalog, struct rj_slice topic)
{
    uint8_t memory[RJ_CHART_NAME_BYTES];
    return rj_catalog_find(catalog, RJ_CHART, rj_chart_table_name(topic, memory));
}

const struct rj_object *rj_chart_next_table(const struct rj_catalog *catalog,
                                            struct rj_directory_walk *walk)
{
    const struct rj_object *object = NULL;
    do {
        object = rj_catalog_next(catalog, RJ_CHART, walk);
    } while (object != NULL && object->is.name.data[0] != RJ_CHART_TABLE);
    return object;
}
