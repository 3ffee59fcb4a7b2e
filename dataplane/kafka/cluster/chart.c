#include "dataplane/kafka/cluster/chart.h"

#include "dataplane/core/plant.h"
#include "store/os/report.h"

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

bool rj_kafka_node_address(const struct rj_kafka_node *node, const char *listener,
                           struct rj_address *out)
{
    for (struct rj_cursor cur = rj_cursor_over(node->listeners); cur.rest.len > 0 && !cur.failed;) {
        struct rj_slice name = take_word(&cur);
        struct rj_slice address = take_word(&cur);
        if (!cur.failed && rj_slice_equal(name, rj_slice_of_text(listener))) {
            return rj_address_parse(address, out) == RJ_OK;
        }
    }
    return false;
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
