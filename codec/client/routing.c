#include "codec/client/routing.h"

#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/base/utf8.h"
#include "codec/client/asks.h"
#include "codec/rocketmq/assignment.h"
#include "codec/rocketmq/names.h"

static struct rj_slice master_of(const struct rj_route_broker *broker)
{
    for (size_t i = 0; i < broker->address_count; i++) {
        if (broker->addresses[i].broker_id == 0) {
            return broker->addresses[i].address;
        }
    }
    return RJ_LITERAL("");
}

static const char *keep(uint8_t **texts, struct rj_slice text)
{
    uint8_t *kept = *texts;
    *texts = rj_slice_copy(kept, text);
    *(*texts)++ = '\0';
    return (const char *)kept;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct rj_routing_broker *)a)->name,
                  ((const struct rj_routing_broker *)b)->name);
}

static void count_queues(struct rj_routing *routing)
{
    routing->queues[RJ_READING] = routing->queues[RJ_WRITING] = 0;
    for (size_t i = 0; i < routing->broker_count; i++) {
        routing->queues[RJ_READING] += (size_t)routing->brokers[i].queues[RJ_READING];
        routing->queues[RJ_WRITING] += (size_t)routing->brokers[i].queues[RJ_WRITING];
    }
}

static void add_queues(struct rj_routing *routing, const struct rj_route_queues *queues)
{
    uint8_t name[RJ_ROUTING_NAME_MAX_BYTES + 1];
    if (queues->broker_name.len >= sizeof name) {
        return;
    }
    *rj_slice_copy(name, queues->broker_name) = '\0';
    struct rj_routing_broker *broker = rj_routing_find(routing, (const char *)name);
    if (broker == NULL) {
        return;
    }
    if ((queues->perm & RJ_PERM_READ) != 0 && queues->read_count > 0) {
        broker->queues[RJ_READING] = queues->read_count;
    }
    if ((queues->perm & RJ_PERM_WRITE) != 0 && queues->write_count > 0 &&
        *broker->address != '\0') {
        broker->queues[RJ_WRITING] = queues->write_count;
    }
}

static enum rj_err flatten(const struct rj_topic_route *route, struct rj_routing **out)
{
    size_t bytes = sizeof **out + route->broker_count * sizeof(struct rj_routing_broker);
    for (size_t i = 0; i < route->broker_count; i++) {
        const struct rj_route_broker *broker = &route->brokers[i];
        if (broker->name.len > RJ_ROUTING_NAME_MAX_BYTES) {
            return RJ_ERR_TOO_LARGE;
        }
        bytes += broker->cluster.len + broker->name.len + master_of(broker).len + 3;
    }
    struct rj_routing *routing = calloc(1, bytes);
    if (routing == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    routing->broker_count = route->broker_count;
    uint8_t *texts = (uint8_t *)(routing->brokers + route->broker_count);
    for (size_t i = 0; i < route->broker_count; i++) {
        routing->brokers[i].cluster = keep(&texts, route->brokers[i].cluster);
        routing->brokers[i].name = keep(&texts, route->brokers[i].name);
        routing->brokers[i].address = keep(&texts, master_of(&route->brokers[i]));
    }
    qsort(routing->brokers, routing->broker_count, sizeof *routing->brokers, by_name);
    for (size_t i = 0; i < route->queues_count; i++) {
        add_queues(routing, &route->queues[i]);
    }
    count_queues(routing);
    if (rj_max(routing->queues[RJ_READING], routing->queues[RJ_WRITING]) > RJ_MAX_ASSIGNED_QUEUES) {
        free(routing);
        return RJ_ERR_TOO_LARGE;
    }
    *out = routing;
    return RJ_OK;
}

enum rj_err rj_routing_decode(struct rj_slice body, struct rj_routing **out)
{
    struct rj_json_document doc;
    struct rj_topic_route route;
    enum rj_err err = rj_topic_route_decode(&doc, body, &route);
    if (err == RJ_OK) {
        err = flatten(&route, out);
    }
    rj_json_document_fini(&doc);
    return err;
}

void rj_routing_borrow(struct rj_routing *routing)
{
    for (size_t i = 0; i < routing->broker_count; i++) {
        int32_t *queues = routing->brokers[i].queues;
        queues[RJ_WRITING] = (int32_t)rj_min((uint64_t)queues[RJ_WRITING], RJ_AUTO_CREATE_QUEUES);
        queues[RJ_READING] = queues[RJ_WRITING];
    }
    count_queues(routing);
}

struct rj_routing_broker *rj_routing_queue(struct rj_routing *routing, enum rj_queue_use use,
                                           size_t index, int32_t *queue_id)
{
    RJ_ASSERT(index < routing->queues[use]);
    struct rj_routing_broker *broker = routing->brokers;
    for (; index >= (size_t)broker->queues[use]; broker++) {
        index -= (size_t)broker->queues[use];
    }
    *queue_id = (int32_t)index;
    return broker;
}

struct rj_routing_broker *rj_routing_find(struct rj_routing *routing, const char *name)
{
    if (name == NULL) {
        return routing->broker_count > 0 ? routing->brokers : NULL;
    }
    return bsearch(&(struct rj_routing_broker){.name = name}, routing->brokers,
                   routing->broker_count, sizeof *routing->brokers, by_name);
}

/* Java hashes UTF-16 units. A byte that is not UTF-8 counts as itself. */
size_t rj_routing_index_of_key(struct rj_slice key, size_t count)
{
    uint32_t hash = 0;
    while (key.len > 0) {
        uint32_t point = 0;
        size_t bytes = rj_utf8_read(key, &point);
        if (bytes == 0) {
            point = key.data[0];
        } else if (point > UINT16_MAX) {
            hash = hash * 31 + 0xd800 + ((point - 0x10000) >> 10);
            point = 0xdc00 + (point & 0x3ff);
        }
        hash = hash * 31 + point;
        key = rj_slice_after(key, rj_max(bytes, 1));
    }
    return (size_t)llabs((int32_t)hash) % count;
}
