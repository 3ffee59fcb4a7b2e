/* OffsetFetch: a group's committed offsets, in the partitions that are named or in all. */
#include "dataplane/access/guard.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"
#include "store/base/array.h"

#define SEEING (RJ_MAY_SUB | RJ_MAY_GET)
#define MAX_NOTE_BYTES (32 * RJ_MIB)

enum {
    QUEUES_PER_STEP = 4096
};

struct found {
    uint64_t key; /* Like a queue's, of the topic's listing and the partition. */
    uint64_t offset;
    uint32_t note_at;
    uint32_t note_bytes;
};

/* The request's state. */
struct search {
    uint64_t group_id;
    struct {
        struct span {
            uint64_t first_queue_key;
            uint64_t first_key;
            uint64_t count;
        } * items;
        size_t count;
        size_t capacity;
    } spans;
    struct {
        struct found *items; /* In the end, by key. */
        size_t count;
        size_t capacity;
    } found;
    struct rj_builder notes;
    size_t span_at;
    uint64_t visited; /* In that span. */
    int16_t error;
};

static void end_search(struct rj_request *req)
{
    struct search *search = RJ_STATE(req, struct search);
    free(search->spans.items);
    free(search->found.items);
    rj_builder_fini(&search->notes);
}

static void put_found(struct rj_kafka_writer *writer, const struct search *search, size_t at)
{
    const struct found *found = &search->found.items[at];
    struct rj_slice note = rj_slice_after(rj_builder_slice(&search->notes), found->note_at);
    RJ_KAFKA_PUT(writer, partition_offset, .index = (int32_t)rj_key_number(found->key),
                 .offset = (int64_t)found->offset, .leader_epoch = -1,
                 .metadata = rj_slice_of(note.data, found->note_bytes));
}

static void put_all(struct rj_station *at, struct rj_kafka_writer *writer,
                    const struct search *search)
{
    for (size_t i = 0, end = 0; i < search->found.count; i = end) {
        uint64_t topic_id = rj_key_topic(search->found.items[i].key);
        end = RJ_ARRAY_RANK(&search->found, rj_queue_key(topic_id + 1, 0));
        const struct rj_object *topic = rj_catalog_get(at->catalog, topic_id);
        if (topic != NULL) {
            uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
            RJ_KAFKA_PUT(writer, topic_offsets,
                         .name = rj_kafka_topic_from_stored(rj_kafka_listed_name(topic), memory),
                         .partitions.count = (int32_t)(end - i));
            while (i < end) {
                put_found(writer, search, i++);
            }
        }
    }
}

static void put_named(struct rj_station *at, struct rj_request *req, struct rj_kafka_writer *writer,
                      struct rj_kafka_topic_partitions named)
{
    const struct search *search = RJ_STATE(req, struct search);
    struct rj_kafka_topic topic = {.error = search->error};
    if (search->error == RJ_KAFKA_OK) {
        topic = rj_kafka_find_topic(at, req, named.name, SEEING);
    }
    /* A partition that does not exist simply has no offset. */
    bool refused =
        search->error != RJ_KAFKA_OK || topic.error == RJ_KAFKA_TOPIC_AUTHORIZATION_FAILED;
    req->failed |= refused;
    uint32_t partitions = rj_kafka_partition_count(topic.listing);
    RJ_KAFKA_PUT(writer, topic_offsets, .name = named.name,
                 .partitions.count = (int32_t)(named.partitions.len / sizeof(int32_t)));
    for (size_t i = 0; i < named.partitions.len; i += sizeof(int32_t)) {
        int32_t index = (int32_t)rj_load_be32(named.partitions.data + i);
        bool exists = topic.listing != NULL && (uint32_t)index < partitions;
        uint64_t key = exists ? rj_queue_key(topic.listing->id, (uint32_t)index) : 0;
        size_t place = exists ? RJ_ARRAY_RANK(&search->found, key) : search->found.count;
        if (place < search->found.count && search->found.items[place].key == key) {
            put_found(writer, search, place);
        } else {
            RJ_KAFKA_PUT(writer, partition_offset, .index = index, .offset = -1, .leader_epoch = -1,
                         .error = refused ? topic.error : RJ_KAFKA_OK);
        }
    }
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct search *search = RJ_STATE(req, struct search);
    struct rj_kafka_offset_fetch_request request;
    if (!RJ_KAFKA_REQUEST(req, offset_fetch_request, &request)) {
        return RJ_DONE;
    }
    RJ_ARRAY_SORT(&search->found);
    req->failed = search->error != RJ_KAFKA_OK;
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, offset_fetch_response, .topics.count = RJ_KAFKA_OPEN,
                 .error = search->error);
    if (request.topics.count == RJ_KAFKA_NULL && !req->failed) {
        put_all(at, &writer, search);
    }
    for (struct rj_kafka_topic_partitions named;
         RJ_KAFKA_NEXT(&request.topics, topic_partitions, &named);) {
        put_named(at, req, &writer, named);
    }
    rj_kafka_close_array(&writer);
    return rj_kafka_reply_end(at, req, &writer);
}

static void look(struct rj_station *at, struct search *search, uint64_t queue_key, uint64_t key)
{
    const struct rj_queue *queue =
        rj_station_owns(at, queue_key) ? rj_shard_find_queue(at->shard, queue_key) : NULL;
    const struct rj_group_progress *progress =
        queue != NULL ? rj_queue_progress(queue, search->group_id) : NULL;
    if (progress == NULL || progress->committed == RJ_NEVER) {
        return;
    }
    struct rj_slice note = rj_group_progress_note(progress);
    struct found found = {key, progress->committed, (uint32_t)search->notes.len,
                          (uint32_t)note.len};
    rj_builder_put(&search->notes, note);
    if (search->notes.len > MAX_NOTE_BYTES) {
        search->error = RJ_KAFKA_OFFSET_METADATA_TOO_LARGE;
    } else if (search->notes.failed || !RJ_ARRAY_MAKE_ROOM(&search->found)) {
        search->error = RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
    } else {
        search->found.items[search->found.count++] = found;
    }
}

static enum rj_verdict visit(struct rj_station *at, struct rj_request *req)
{
    struct search *search = RJ_STATE(req, struct search);
    for (unsigned i = 0; search->span_at < search->spans.count && search->error == RJ_KAFKA_OK;
         i++) {
        const struct span *span = &search->spans.items[search->span_at];
        if (i == QUEUES_PER_STEP) {
            return RJ_YIELD;
        }
        if (search->visited < span->count) {
            look(at, search, span->first_queue_key + search->visited,
                 span->first_key + search->visited);
            search->visited++;
        } else {
            search->span_at++;
            search->visited = 0;
        }
    }
    search->span_at = 0;
    return rj_tour_continues(at, req) ? RJ_MOVE : rj_then(req, RJ_SLOW, answer);
}

/* For partitions that are consecutive queues of one broker. */
static void add_span(struct rj_station *at, struct search *search, struct rj_kafka_topic topic,
                     uint32_t first, uint64_t count)
{
    uint64_t queue_key = 0;
    if (topic.listing == NULL ||
        rj_kafka_find_offsets(at, topic, (int32_t)first, &queue_key) != RJ_KAFKA_OK) {
        return;
    }
    if (RJ_ARRAY_MAKE_ROOM(&search->spans)) {
        search->spans.items[search->spans.count++] =
            (struct span){queue_key, rj_queue_key(topic.listing->id, first), count};
    } else {
        search->error = RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
    }
}

static void plan_topic(struct rj_station *at, struct search *search, struct rj_kafka_topic topic)
{
    if (topic.listing == topic.object) {
        add_span(at, search, topic, 0, rj_kafka_partition_count(topic.listing));
        return;
    }
    uint32_t first = 0;
    struct rj_cursor table = rj_cursor_over(rj_chart_runs(topic.listing));
    for (struct rj_kafka_run run; rj_kafka_table_next(&table, &run); first += run.count) {
        add_span(at, search, topic, first, run.count);
    }
}

static void plan_all(struct rj_station *at, struct rj_request *req, struct search *search)
{
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *listing; (listing = rj_kafka_next_listing(at, &walk)) != NULL;) {
        uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_slice name = rj_kafka_listed_name(listing);
        if (rj_kafka_topic_from_stored(name, memory).len > 0 &&
            rj_guard_allows(at, req, RJ_ON_TOPIC, name, SEEING)) {
            plan_topic(at, search, rj_kafka_look_up_topic(at, name));
        }
    }
}

/* It may hold offsets from before the broker joined a cluster, so "none" would be untrue. */
static bool awaits_table(struct rj_kafka_topic topic)
{
    return topic.listing == NULL && topic.object != NULL &&
           rj_kafka_is_visible(topic.object->is.name) && rj_topic_queue_count(topic.object) > 0;
}

/* Rights on these topics are checked in the answer. */
static void plan_named(struct rj_station *at, struct search *search, struct rj_kafka_array topics)
{
    for (struct rj_kafka_topic_partitions named;
         RJ_KAFKA_NEXT(&topics, topic_partitions, &named);) {
        uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_kafka_topic topic =
            rj_kafka_look_up_topic(at, rj_kafka_topic_to_stored(named.name, memory));
        if (awaits_table(topic)) {
            search->error = RJ_KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
        }
        for (size_t i = 0; i < named.partitions.len; i += sizeof(int32_t)) {
            add_span(at, search, topic, rj_load_be32(named.partitions.data + i), 1);
        }
    }
}

enum rj_verdict rj_kafka_process_offset_fetch(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_offset_fetch_request request;
    if (!RJ_KAFKA_REQUEST(req, offset_fetch_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_topic_partitions named;
    uint32_t count = 0;
    for (struct rj_kafka_array topics = request.topics;
         RJ_KAFKA_NEXT(&topics, topic_partitions, &named);) {
        count += (uint32_t)(named.partitions.len / sizeof(int32_t));
    }
    if (!rj_kafka_check_named(req, request.topics.count, count)) {
        return RJ_DONE;
    }
    struct rj_kafka_group_name name;
    struct search *search = RJ_STATE(req, struct search);
    *search = (struct search){
        .notes = rj_builder_growing(),
        .error = rj_kafka_name_group(at, req, request.group, SEEING, &name),
    };
    req->cleanup = end_search;
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, name.stored);
    if (group == NULL || search->error != RJ_KAFKA_OK) {
        return answer(at, req);
    }
    search->group_id = group->id;
    if (request.topics.count == RJ_KAFKA_NULL) {
        plan_all(at, req, search);
    }
    plan_named(at, search, request.topics);
    req->step = visit;
    return rj_move(req, 0);
}
