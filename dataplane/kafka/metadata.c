/* Metadata: the brokers and their topics. Asking for a topic may create it. */
#include "dataplane/access/guard.h"
#include "dataplane/core/plant.h"
#include "dataplane/kafka/cluster/view.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"
#include "dataplane/rocketmq/resolve.h"

#define SEEING (RJ_MAY_PUB | RJ_MAY_SUB | RJ_MAY_GET)
#define UNKNOWN_OPERATIONS INT32_MIN
/* A longer answer is built on the slow lane. */
#define QUICK_ITEMS 1024
#define MAX_REPLY_BYTES (64 * RJ_MIB)
/* After this long, the client is told to ask again for the topics that are yet to be created. */
#define CREATION_PATIENCE_NS (2 * RJ_NS_PER_S)

struct describing {
    uint64_t deadline_ns;
    enum rj_kafka_error uncreated; /* What a topic that should have been created gets. */
};

static bool wants_all(const struct rj_request *req, const struct rj_kafka_metadata_request *request)
{
    return request->topics.count == (req->kafka.dialect.version == 0 ? 0 : RJ_KAFKA_NULL);
}

/* The stored name under which to create a topic that does not exist, or an empty one. */
static struct rj_slice creatable(const struct rj_station *at, const struct rj_request *req,
                                 const struct rj_kafka_metadata_request *request,
                                 struct rj_slice name, uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES])
{
    name = rj_kafka_topic_to_stored(name, memory);
    bool may = request->may_create && at->broker->auto_create_topics &&
               !rj_topic_is_built_in(at->broker, name) &&
               rj_guard_allows(at, req, RJ_ON_TOPIC, name, RJ_MAY_PUB | RJ_MAY_CREATE);
    return may ? name : rj_slice_of(NULL, 0);
}

static void put_run(struct rj_kafka_writer *writer, const struct rj_kafka_view *view,
                    const struct rj_kafka_run *run, int32_t *index)
{
    uint8_t bytes[sizeof(int32_t)];
    rj_store_be32(bytes, run->holding.node);
    struct rj_slice node = {bytes, sizeof bytes};
    struct rj_slice none = {bytes, 0};
    for (uint32_t queue = run->first_queue; queue < run->first_queue + run->count; queue++) {
        bool led = rj_kafka_view_has(view, run->holding.node) && queue < run->holding.queues;
        RJ_KAFKA_PUT(
            writer, metadata_partition, .error = led ? RJ_KAFKA_OK : RJ_KAFKA_LEADER_NOT_AVAILABLE,
            .index = (*index)++, .leader = led ? run->holding.node : -1, .leader_epoch = -1,
            .replicas = node, .in_sync = led ? node : none, .offline = led ? none : node);
    }
}

/* A listing comes with no error. */
static void put_topic(struct rj_kafka_writer *writer, const struct rj_kafka_view *view,
                      struct rj_slice name, const struct rj_object *listing,
                      enum rj_kafka_error error)
{
    uint32_t count = rj_kafka_partition_count(listing);
    RJ_KAFKA_PUT(writer, metadata_topic, .error = error, .name = name,
                 .partitions.count = (int32_t)count, .operations = UNKNOWN_OPERATIONS);
    int32_t index = 0;
    struct rj_kafka_run run = {.holding = {.node = RJ_KAFKA_CONTROLLER, .queues = count},
                               .count = count};
    if (listing == NULL || listing->is.kind == RJ_TOPIC) {
        put_run(writer, view, &run, &index);
        return;
    }
    for (struct rj_cursor table = rj_cursor_over(listing->is.text);
         rj_kafka_table_next(&table, &run);) {
        put_run(writer, view, &run, &index);
    }
}

static bool has_room(const struct rj_kafka_writer *writer)
{
    return writer->out->len <= MAX_REPLY_BYTES;
}

static void put_all(struct rj_station *at, struct rj_request *req, struct rj_kafka_writer *writer,
                    const struct rj_kafka_view *view)
{
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *listing;
         has_room(writer) && (listing = rj_kafka_next_listing(at, &walk)) != NULL;) {
        uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_slice stored = rj_kafka_listed_name(listing);
        struct rj_slice name = rj_kafka_topic_from_stored(stored, memory);
        if (name.len > 0 && !rj_topic_is_reserved(stored) &&
            rj_guard_allows(at, req, RJ_ON_TOPIC, stored, SEEING | RJ_MAY_LIST)) {
            put_topic(writer, view, name, listing, RJ_KAFKA_OK);
        }
    }
}

static void put_named(struct rj_station *at, struct rj_request *req, struct rj_kafka_writer *writer,
                      const struct rj_kafka_view *view, struct rj_kafka_metadata_request *request)
{
    for (struct rj_kafka_named named;
         has_room(writer) && RJ_KAFKA_NEXT(&request->topics, named, &named);) {
        uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_kafka_topic topic = rj_kafka_find_topic(at, req, named.name, SEEING);
        if (topic.listing != NULL) {
            topic.error = RJ_KAFKA_OK;
        } else if (topic.object != NULL) {
            topic.error = RJ_KAFKA_LEADER_NOT_AVAILABLE;
        } else if (topic.error == RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION &&
                   creatable(at, req, request, named.name, memory).len > 0) {
            topic.error = RJ_STATE(req, struct describing)->uncreated;
        }
        put_topic(writer, view, named.name, topic.listing, topic.error);
    }
}

static void put_brokers(struct rj_kafka_writer *writer, const struct rj_kafka_view *view)
{
    for (uint16_t id = 1; id <= view->node_count; id++) {
        char host[RJ_ADDRESS_TEXT_BYTES];
        if (rj_kafka_view_has(view, id)) {
            RJ_KAFKA_PUT(writer, metadata_broker, .id = id,
                         .host = rj_slice_of_text(rj_address_format_ip(&view->addresses[id], host)),
                         .port = view->addresses[id].port);
        }
    }
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_metadata_request request;
    if (!RJ_KAFKA_REQUEST(req, metadata_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_view view;
    if (!rj_kafka_view_init(&view, at, req)) {
        return rj_kafka_close(req, "this broker is yet to join the cluster of kafka.controller");
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, metadata_response, .brokers.count = view.up_count,
                 .cluster_id = rj_slice_of_text(at->broker->cluster),
                 .controller = rj_kafka_view_controller(&view), .topics.count = RJ_KAFKA_OPEN,
                 .operations = UNKNOWN_OPERATIONS);
    put_brokers(&writer, &view);
    if (wants_all(req, &request)) {
        put_all(at, req, &writer, &view);
    } else {
        put_named(at, req, &writer, &view, &request);
    }
    rj_kafka_close_array(&writer);
    return has_room(&writer) ? rj_kafka_reply_end(at, req, &writer)
                             : rj_kafka_close(req, "the response would pass 64 MiB");
}

static enum rj_verdict prepare(struct rj_station *at, struct rj_request *req)
{
    struct describing *describing = RJ_STATE(req, struct describing);
    struct rj_kafka_metadata_request request;
    if (!RJ_KAFKA_REQUEST(req, metadata_request, &request)) {
        return RJ_DONE;
    }
    if (request.topics.count > RJ_KAFKA_MAX_NAMED) {
        return rj_kafka_close(req, "it names over %d topics", RJ_KAFKA_MAX_NAMED);
    }
    uint64_t items = wants_all(req, &request) ? RJ_NEVER : (uint64_t)request.topics.count;
    bool waits = false;
    for (struct rj_kafka_named named; RJ_KAFKA_NEXT(&request.topics, named, &named);) {
        uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_slice name = rj_kafka_topic_to_stored(named.name, memory);
        struct rj_kafka_topic topic = rj_kafka_look_up_topic(at, name);
        if (topic.error != RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION) {
            items += rj_kafka_partition_count(topic.listing);
        } else if (!rj_topic_is_reserved(name) && at->now.mono_ns < describing->deadline_ns &&
                   (name = creatable(at, req, &request, named.name, memory)).len > 0) {
            if (rj_kafka_is_clustered(&at->plant->settings)) {
                rj_kafka_wish_for(at, name);
                continue;
            }
            if (at->number != RJ_COORDINATOR) {
                return rj_move(req, RJ_COORDINATOR);
            }
            enum rj_err err =
                rj_kafka_create_topic(at, req, name, at->plant->settings.kafka.default_partitions);
            waits |= err == RJ_ERR_WAIT;
            if (err == RJ_ERR_FULL) {
                describing->uncreated = RJ_KAFKA_POLICY_VIOLATION;
            }
        }
    }
    if (waits) {
        return RJ_RETRY;
    }
    return items > QUICK_ITEMS ? rj_then(req, RJ_SLOW, answer) : answer(at, req);
}

enum rj_verdict rj_kafka_process_metadata(struct rj_station *at, struct rj_request *req)
{
    *RJ_STATE(req, struct describing) = (struct describing){
        .deadline_ns = at->now.mono_ns + CREATION_PATIENCE_NS,
        .uncreated = RJ_KAFKA_LEADER_NOT_AVAILABLE,
    };
    req->step = prepare;
    return prepare(at, req);
}
