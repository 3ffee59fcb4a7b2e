/* Writes a broker's report to the controller. */
#include "dataplane/core/objects.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "dataplane/kafka/state.h"

struct items {
    struct rj_builder *out;
    size_t count;
};

bool rj_kafka_is_visible(struct rj_slice topic)
{
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    return rj_kafka_topic_from_stored(topic, memory).len > 0 && !rj_topic_is_reserved(topic);
}

struct rj_kafka_holding rj_kafka_own_holding(const struct rj_catalog *catalog,
                                             struct rj_slice topic, uint16_t self)
{
    const struct rj_object *object = rj_catalog_find(catalog, RJ_TOPIC, topic);
    if (object == NULL) {
        return (struct rj_kafka_holding){.node = self};
    }
    return (struct rj_kafka_holding){self, (uint32_t)rj_topic_queue_count(object), object->id,
                                     object->is.topic.retention_ms,
                                     object->is.topic.max_batch_bytes};
}

static bool differ(struct rj_kafka_holding a, struct rj_kafka_holding b)
{
    return a.queues != b.queues || a.topic_id != b.topic_id || a.retention_ms != b.retention_ms ||
           a.max_batch_bytes != b.max_batch_bytes;
}

static void put_item(struct items *items, struct rj_slice topic, struct rj_kafka_holding holding)
{
    if (items->count++ < RJ_KAFKA_MAX_REPORT_ITEMS) {
        rj_builder_u8(items->out, (uint8_t)topic.len);
        rj_builder_put(items->out, topic);
        rj_kafka_holding_encode(items->out, &holding);
    }
}

static void put_wishes(struct items *items, struct rj_plant *plant)
{
    struct rj_kafka_cluster *cluster = &plant->kafka->cluster;
    (void)pthread_mutex_lock(&cluster->lock);
    while (cluster->wish_count > 0) {
        put_item(items, rj_slice_of_text(cluster->wishes[--cluster->wish_count]),
                 (struct rj_kafka_holding){0});
    }
    (void)pthread_mutex_unlock(&cluster->lock);
}

/* Deletions come first, since they make room in the chart. */
static void put_differences(struct items *items, const struct rj_catalog *catalog, uint16_t self)
{
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *table; (table = rj_chart_next_table(catalog, &walk)) != NULL;) {
        struct rj_kafka_holding charted = rj_kafka_table_holding(table->is.text, self);
        if (charted.queues > 0 &&
            rj_kafka_own_holding(catalog, rj_chart_topic_of(table), self).queues == 0) {
            charted.queues = 0;
            put_item(items, rj_chart_topic_of(table), charted);
        }
    }
    walk = (struct rj_directory_walk){0};
    for (const struct rj_object *topic;
         (topic = rj_catalog_next(catalog, RJ_TOPIC, &walk)) != NULL;) {
        if (!rj_kafka_is_visible(topic->is.name)) {
            continue;
        }
        struct rj_kafka_holding own = rj_kafka_own_holding(catalog, topic->is.name, self);
        struct rj_kafka_holding charted =
            rj_kafka_table_holding(rj_chart_runs(rj_chart_table(catalog, topic->is.name)), self);
        if (own.queues > 0 && differ(own, charted)) {
            put_item(items, topic->is.name, own);
        }
    }
}

static void put_node(struct rj_builder *out, const struct rj_plant *plant, bool up)
{
    struct rj_kafka_node controller = {0};
    (void)rj_chart_node(rj_store_catalog(plant->store), RJ_KAFKA_CONTROLLER, &controller);
    uint8_t memory[RJ_KAFKA_NODE_BYTES];
    struct rj_builder node = rj_builder_over(memory, sizeof memory);
    rj_kafka_node_encode(&node, &(struct rj_kafka_node){
                                    .up = up,
                                    .founding = controller.founding,
                                    .name = rj_slice_of_text(plant->settings.broker.name),
                                });
    rj_kafka_listeners_encode(&node, &plant->settings);
    struct rj_replica_roster roster;
    if (rj_plant_read_roster(plant, &roster) && roster.leader == roster.self &&
        roster.self != RJ_NO_SEAT) {
        rj_kafka_crew_encode(&node, &roster);
    }
    RJ_ASSERT(!node.failed);
    rj_builder_le16(out, (uint16_t)node.len);
    rj_builder_put(out, rj_builder_slice(&node));
}

void rj_kafka_report_compose(struct rj_plant *plant, struct rj_kafka_reporter *reporter, bool up,
                             struct rj_builder *out)
{
    const struct rj_catalog *catalog = rj_store_catalog(plant->store);
    struct rj_slice cluster = rj_slice_of_text(plant->settings.broker.cluster);
    rj_builder_le64(out, reporter->version);
    rj_builder_u8(out, (uint8_t)cluster.len);
    rj_builder_put(out, cluster);

    rj_errands_begin_reading(plant);
    put_node(out, plant, up);
    struct items items = {out, 0};
    put_wishes(&items, plant);
    uint64_t changes = 1 + catalog->changes[RJ_TOPIC] + catalog->changes[RJ_CHART];
    if (changes != reporter->settled) {
        put_differences(
            &items, catalog,
            rj_chart_node_named(catalog, rj_slice_of_text(plant->settings.broker.name)));
        reporter->settled = items.count == 0 ? changes : 0;
    }
    rj_errands_end_reading(plant);
}
