/* Metadata: the brokers and their topics. Asking for a topic may create it. */
#include "dataplane/access/guard.h"
#include "dataplane/core/objects.h"
#include "dataplane/core/plant.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/cluster/view.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"

#define SEEING (RJ_MAY_PUB | RJ_MAY_SUB | RJ_MAY_GET)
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

typedef uint8_t id_list[RJ_MAX_REPLICAS * sizeof(int32_t)];

/* The ids of those seats of the node, with the leader's first, so that it is the preferred one. */
static struct rj_slice list_ids(uint16_t node, const struct rj_kafka_crew *crew, unsigned seats,
                                id_list memory)
{
    struct rj_builder ids = rj_builder_over(memory, sizeof(id_list));
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        unsigned seat = (crew->leader + i) % RJ_MAX_REPLICAS;
        if ((seats >> seat & 1) != 0) {
            rj_builder_be32(&ids,
                            (uint32_t)(crew->seated != 0 ? rj_kafka_member_id(node, seat) : node));
        }
    }
    return rj_slice_of(memory, ids.len);
}

static void put_run(struct rj_kafka_writer *writer, const struct rj_kafka_view *view,
                    const struct rj_kafka_run *run, int32_t *index)
{
    uint16_t node = run->holding.node;
    struct rj_kafka_crew crew =
        node > 0 && node <= view->node_count ? view->crews[node] : (struct rj_kafka_crew){0};
    bool single = crew.seated == 0;
    id_list memory[3];
    struct rj_slice all = list_ids(node, &crew, single ? 1 : crew.seated, memory[0]);
    struct rj_slice in_sync = list_ids(node, &crew, single ? 1 : crew.in_sync, memory[1]);
    struct rj_slice offline = list_ids(node, &crew, crew.seated & ~crew.listed, memory[2]);
    /* Clients ignore a partition's news from an earlier epoch than they have seen. In a cluster its
     * number can pass to another group, whose epochs are its own. */
    bool has_epoch = !single && !rj_kafka_is_clustered(&view->at->plant->settings);
    int32_t epoch = has_epoch ? (int32_t)rj_min(crew.epoch, INT32_MAX) : -1;
    int32_t leader = rj_kafka_view_leader(view, node);
    for (uint32_t queue = run->first_queue; queue < run->first_queue + run->count; queue++) {
        bool led = leader >= 0 && queue < run->holding.queues;
        RJ_KAFKA_PUT(writer, metadata_partition,
                     .error = led ? RJ_KAFKA_OK : RJ_KAFKA_LEADER_NOT_AVAILABLE,
                     .index = (*index)++, .leader = led ? leader : -1, .leader_epoch = epoch,
                     .replicas = all, .in_sync = led ? in_sync : RJ_LITERAL(""),
                     .offline = led ? offline : all);
    }
}

/* A listing comes with no error. */
static void put_topic(struct rj_kafka_writer *writer, const struct rj_kafka_view *view,
                      struct rj_slice name, const struct rj_object *listing,
                      enum rj_kafka_error error)
{
    uint32_t count = rj_kafka_partition_count(listing);
    RJ_KAFKA_PUT(writer, metadata_topic, .error = error, .name = name,
                 .partitions.count = (int32_t)count, .operations = RJ_KAFKA_UNKNOWN_OPERATIONS);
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
                   (view->is_behind || creatable(at, req, request, named.name, memory).len > 0)) {
            topic.error = RJ_STATE(req, struct describing)->uncreated;
            /* Clients keep asking a broker that is connected, so a follower hangs up once it has
             * told them of the others. */
            req->closes |= rj_plant_standing(at->plant) == RJ_ERR_NOT_LEADER;
        }
        put_topic(writer, view, named.name, topic.listing, topic.error);
    }
}

static void put_brokers(struct rj_kafka_writer *writer, const struct rj_kafka_view *view)
{
    for (uint16_t node = 1; node <= view->node_count; node++) {
        for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
            int32_t id = 0;
            struct rj_address address;
            char host[RJ_ADDRESS_TEXT_BYTES];
            if (rj_kafka_view_broker(view, node, seat, &id, &address)) {
                RJ_KAFKA_PUT(writer, metadata_broker, .id = id,
                             .host = rj_slice_of_text(rj_address_format_ip(&address, host)),
                             .port = address.port);
            }
        }
    }
    rj_kafka_close_array(writer);
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_metadata_request request;
    if (!RJ_KAFKA_REQUEST(req, metadata_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_view view;
    const char *problem = rj_kafka_view_init(&view, at, req);
    if (problem != NULL) {
        return rj_kafka_close(req, "%s", problem);
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, metadata_response, .brokers.count = RJ_KAFKA_OPEN,
                 .cluster_id = rj_slice_of_text(at->broker->cluster),
                 .controller = rj_kafka_view_leader(&view, RJ_KAFKA_CONTROLLER),
                 .topics.count = RJ_KAFKA_OPEN, .operations = RJ_KAFKA_UNKNOWN_OPERATIONS);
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
        } else if (rj_plant_standing(at->plant) == RJ_OK && !rj_topic_is_reserved(name) &&
                   at->now.mono_ns < describing->deadline_ns &&
                   (name = creatable(at, req, &request, named.name, memory)).len > 0) {
            if (rj_kafka_is_clustered(&at->plant->settings)) {
                rj_kafka_wish_for(at, name);
                continue;
            }
            if (at->number != RJ_COORDINATOR) {
                return rj_move(req, RJ_COORDINATOR);
            }
            struct rj_definition wish =
                rj_topic_default(name, at->plant->settings.kafka.default_partitions);
            enum rj_err err = rj_object_define(at, req, &wish);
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
