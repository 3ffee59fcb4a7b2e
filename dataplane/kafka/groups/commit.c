/* OffsetCommit and OffsetDelete. The coordinator admits the request, which then visits the owners
 * of its partitions, and is answered when all that it wrote is committed. */
#include "dataplane/core/traffic.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"
#include "store/shard/bookmarks.h"
#include "store/shard/room.h"

#define APPEND_BYTES RJ_MIB

/* One partition of the request; they lie in its scratch. */
struct change {
    uint64_t queue_key;
    uint64_t offset;        /* RJ_NEVER to forget it. */
    struct rj_queue *queue; /* While it is in the append. */
    uint32_t note_at;       /* In the frame. */
    uint32_t note_bytes;
    int32_t index;
    int16_t error;
    bool served;
};

/* The request's state. The frame is gone after an append, so the scratch has a copy. */
struct committing {
    uint64_t group_id;
    uint32_t count;
    bool by_member; /* Rather than by a tool that moves the offsets. */
};

static struct change *changes_of(const struct rj_request *req)
{
    return (struct change *)(void *)req->scratch->data;
}

static uint8_t *frame_of(struct rj_request *req)
{
    return (uint8_t *)(changes_of(req) + RJ_STATE(req, struct committing)->count);
}

static bool prepare(struct rj_station *at, struct rj_request *req, int32_t topics, uint64_t count)
{
    if (!rj_kafka_check_named(req, topics, count) ||
        !rj_kafka_take_scratch(at, req, 0, 1, count * sizeof(struct change) + req->frame_bytes)) {
        return false;
    }
    RJ_STATE(req, struct committing)->count = (uint32_t)count;
    RJ_STATE(req, struct committing)->by_member = false;
    memcpy(frame_of(req), req->frame, req->frame_bytes);
    return true;
}

static struct rj_slice body_of(struct rj_request *req)
{
    return rj_slice_after(rj_slice_of(frame_of(req), req->frame_bytes), req->kafka.body_at);
}

static void put_topic(struct rj_request *req, struct rj_kafka_writer *writer, struct rj_slice name,
                      size_t count, const struct change **next)
{
    RJ_KAFKA_PUT(writer, topic_errors, .name = name, .partitions.count = (int32_t)count);
    for (; count > 0; count--, (*next)++) {
        req->failed |= (*next)->error != RJ_KAFKA_OK;
        RJ_KAFKA_PUT(writer, partition_error, .index = (*next)->index, .error = (*next)->error);
    }
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    const struct change *next = changes_of(req);
    struct rj_kafka_commit_request commit;
    struct rj_kafka_offset_delete_request deletion;
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    if (req->kafka.key == RJ_KAFKA_OFFSET_COMMIT) {
        enum rj_err err = RJ_KAFKA_READ(body_of(req), req->kafka.dialect, commit_request, &commit);
        RJ_ASSERT(err == RJ_OK);
        RJ_KAFKA_PUT(&writer, commit_response, .topics.count = commit.topics.count);
        for (struct rj_kafka_commit_topic topic;
             RJ_KAFKA_NEXT(&commit.topics, commit_topic, &topic);) {
            put_topic(req, &writer, topic.name, (size_t)topic.partitions.count, &next);
        }
    } else {
        enum rj_err err =
            RJ_KAFKA_READ(body_of(req), req->kafka.dialect, offset_delete_request, &deletion);
        RJ_ASSERT(err == RJ_OK);
        RJ_KAFKA_PUT(&writer, offset_delete_response, .topics.count = deletion.topics.count);
        for (struct rj_kafka_topic_partitions topic;
             RJ_KAFKA_NEXT(&deletion.topics, topic_partitions, &topic);) {
            put_topic(req, &writer, topic.name, topic.partitions.len / sizeof(int32_t), &next);
        }
    }
    return rj_kafka_reply_end(at, req, &writer);
}

static struct rj_bookmark bookmark_of(struct rj_request *req, const struct change *change)
{
    return (struct rj_bookmark){
        .group_id = RJ_STATE(req, struct committing)->group_id,
        .offset = change->offset,
        .note = rj_slice_of(frame_of(req) + change->note_at, change->note_bytes),
    };
}

static void fill(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    for (uint32_t i = 0; i < RJ_STATE(req, struct committing)->count; i++) {
        const struct change *change = &changes_of(req)[i];
        if (change->queue != NULL) {
            rj_shard_write_bookmark(shard, change->queue, bookmark_of(req, change));
        }
    }
}

static enum rj_verdict visit(struct rj_station *at, struct rj_request *req);

static enum rj_verdict after_append(struct rj_station *at, struct rj_request *req)
{
    for (uint32_t i = 0; i < RJ_STATE(req, struct committing)->count; i++) {
        struct change *change = &changes_of(req)[i];
        if (change->queue != NULL && req->append.result != RJ_OK) {
            change->error = req->append.result == RJ_ERR_NOT_LEADER
                                ? RJ_KAFKA_NOT_COORDINATOR
                                : RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
        }
        change->queue = NULL;
    }
    return visit(at, req);
}

/* Adds the change to the append, unless it changes nothing or is refused. */
static void draft(struct rj_station *at, struct rj_request *req, struct change *change,
                  uint64_t *note_bytes)
{
    struct rj_bookmark bookmark = bookmark_of(req, change);
    struct rj_queue *queue = rj_shard_queue(at->shard, change->queue_key);
    change->served = true;
    if (queue == NULL || (bookmark.offset != RJ_NEVER &&
                          !rj_shard_has_room_for_group(at->shard, queue, bookmark.group_id))) {
        change->error = RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
    } else if (!rj_shard_has_room_for_bookmark(at->shard, queue, bookmark, note_bytes)) {
        change->error = RJ_KAFKA_OFFSET_METADATA_TOO_LARGE;
    } else if (req->append.bytes > 0 || !rj_shard_has_bookmark(at->shard, queue, bookmark)) {
        /* Once one is drafted all are, since a later one may be for the same partition. */
        change->queue = queue;
        req->append.bytes += (uint32_t)rj_bookmark_span(bookmark);
        if (RJ_STATE(req, struct committing)->by_member && bookmark.offset != RJ_NEVER) {
            rj_traffic_note_commit(at, queue, bookmark.group_id, bookmark.offset);
        }
    }
}

static enum rj_verdict visit(struct rj_station *at, struct rj_request *req)
{
    unsigned next = RJ_MAX_CORES;
    uint64_t note_bytes = 0;
    req->append = (struct rj_append){.fill = fill, .tier = RJ_TIER_STATE};
    for (uint32_t i = 0;
         i < RJ_STATE(req, struct committing)->count && req->append.bytes < APPEND_BYTES; i++) {
        struct change *change = &changes_of(req)[i];
        unsigned owner = rj_owner_of(at, change->queue_key);
        if (!change->served && owner == at->number) {
            draft(at, req, change, &note_bytes);
        } else if (!change->served) {
            next = (unsigned)rj_min(next, owner);
        }
    }
    if (req->append.bytes > 0) {
        return rj_then(req, RJ_APPEND, after_append);
    }
    req->step = visit;
    return next < RJ_MAX_CORES ? rj_move(req, next) : answer(at, req);
}

static void aim(struct rj_station *at, struct change *change, struct rj_kafka_topic topic,
                int32_t index)
{
    change->index = index;
    change->error = rj_kafka_find_offsets(at, topic, index, &change->queue_key);
    change->served = change->error != RJ_KAFKA_OK;
}

static enum rj_kafka_error admit(struct rj_station *at, struct rj_request *req,
                                 const struct rj_kafka_commit_request *request)
{
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = rj_kafka_name_group(at, req, request->group, RJ_MAY_SUB, &name);
    if (error != RJ_KAFKA_OK) {
        return error;
    }
    struct rj_kafka_group *group = rj_kafka_find_group(at, name.stored);
    struct rj_kafka_identity who = {request->member, request->instance};
    error = rj_kafka_group_admit_commit(group != NULL ? group : &(struct rj_kafka_group){0}, who,
                                        request->generation, at->now.mono_ns);
    if (error == RJ_KAFKA_OK && (error = rj_kafka_store_group(at, &name, true)) == RJ_KAFKA_OK) {
        RJ_STATE(req, struct committing)->group_id =
            rj_catalog_find(at->catalog, RJ_GROUP, name.stored)->id;
    }
    return error;
}

enum rj_verdict rj_kafka_process_offset_commit(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_commit_request request;
    if (!RJ_KAFKA_REQUEST(req, commit_request, &request)) {
        return RJ_DONE;
    }
    enum rj_kafka_error error = admit(at, req, &request);
    if (error == RJ_KAFKA_PENDING) {
        return RJ_RETRY;
    }
    struct rj_kafka_commit_topic named;
    uint64_t count = 0;
    for (struct rj_kafka_array topics = request.topics;
         RJ_KAFKA_NEXT(&topics, commit_topic, &named);) {
        count += (uint64_t)named.partitions.count;
    }
    if (!prepare(at, req, request.topics.count, count)) {
        return RJ_DONE;
    }
    RJ_STATE(req, struct committing)->by_member = request.generation >= 0;
    struct change *change = changes_of(req);
    while (RJ_KAFKA_NEXT(&request.topics, commit_topic, &named)) {
        struct rj_kafka_topic topic = error == RJ_KAFKA_OK
                                          ? rj_kafka_find_topic(at, req, named.name, RJ_MAY_SUB)
                                          : (struct rj_kafka_topic){.error = error};
        for (struct rj_kafka_commit_partition sent;
             RJ_KAFKA_NEXT(&named.partitions, commit_partition, &sent); change++) {
            *change = (struct change){.offset = sent.offset < 0 ? RJ_NEVER : (uint64_t)sent.offset};
            if (sent.metadata.len > 0 && sent.offset >= 0) {
                change->note_at = (uint32_t)(sent.metadata.data - req->frame);
                change->note_bytes = (uint32_t)sent.metadata.len;
            }
            aim(at, change, topic, sent.index);
        }
    }
    return visit(at, req);
}

/* What the members subscribe to is known only from a sound subscription. */
static bool may_subscribe(const struct rj_kafka_group *group, struct rj_slice topic)
{
    for (size_t i = 0; group != NULL && i < group->members.count; i++) {
        const struct rj_kafka_member *member = group->members.items[i];
        struct rj_kafka_subscription subscription;
        if (RJ_KAFKA_READ(member->protocols[0].bytes, (struct rj_kafka_dialect){0}, subscription,
                          &subscription) != RJ_OK) {
            return true;
        }
        for (struct rj_kafka_string name; RJ_KAFKA_NEXT(&subscription.topics, string, &name);) {
            if (rj_slice_equal(name.value, topic)) {
                return true;
            }
        }
    }
    return false;
}

static enum rj_kafka_error admit_deletion(struct rj_station *at, struct rj_request *req,
                                          struct rj_slice id, const struct rj_kafka_group **group)
{
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = rj_kafka_name_group(at, req, id, RJ_MAY_DELETE, &name);
    const struct rj_object *stored = rj_catalog_find(at->catalog, RJ_GROUP, name.stored);
    if (error != RJ_KAFKA_OK || stored == NULL) {
        return error != RJ_KAFKA_OK ? error : RJ_KAFKA_GROUP_ID_NOT_FOUND;
    }
    RJ_STATE(req, struct committing)->group_id = stored->id;
    *group = rj_kafka_find_group(at, name.stored);
    return *group == NULL || (*group)->state == RJ_KAFKA_EMPTY ||
                   rj_slice_equal(rj_kafka_group_protocol_type(*group), RJ_LITERAL("consumer"))
               ? RJ_KAFKA_OK
               : RJ_KAFKA_NON_EMPTY_GROUP;
}

enum rj_verdict rj_kafka_process_offset_delete(struct rj_station *at, struct rj_request *req)
{
    /* Each topic is looked for in every subscription. */
    static const uint64_t max_searched_bytes = 4 * RJ_KAFKA_MAX_GROUP_BYTES;
    struct rj_kafka_offset_delete_request request;
    if (!RJ_KAFKA_REQUEST(req, offset_delete_request, &request)) {
        return RJ_DONE;
    }
    const struct rj_kafka_group *group = NULL;
    enum rj_kafka_error error = admit_deletion(at, req, request.group, &group);
    if (group != NULL && group->bytes * (uint64_t)request.topics.count > max_searched_bytes) {
        error = RJ_KAFKA_NON_EMPTY_GROUP;
    }
    if ((req->failed = error != RJ_KAFKA_OK)) {
        struct rj_kafka_writer writer;
        rj_kafka_reply_begin(at, req, &writer);
        RJ_KAFKA_PUT(&writer, offset_delete_response, .error = error);
        return rj_kafka_reply_end(at, req, &writer);
    }
    struct rj_kafka_topic_partitions named;
    uint64_t count = 0;
    for (struct rj_kafka_array topics = request.topics;
         RJ_KAFKA_NEXT(&topics, topic_partitions, &named);) {
        count += named.partitions.len / sizeof(int32_t);
    }
    if (!prepare(at, req, request.topics.count, count)) {
        return RJ_DONE;
    }
    struct change *change = changes_of(req);
    while (RJ_KAFKA_NEXT(&request.topics, topic_partitions, &named)) {
        struct rj_kafka_topic topic =
            rj_kafka_find_topic(at, req, named.name, RJ_MAY_SUB | RJ_MAY_GET);
        if (topic.listing != NULL && may_subscribe(group, named.name)) {
            topic = (struct rj_kafka_topic){.error = RJ_KAFKA_GROUP_SUBSCRIBED_TO_TOPIC};
        }
        for (size_t i = 0; i < named.partitions.len; i += sizeof(int32_t), change++) {
            *change = (struct change){.offset = RJ_NEVER};
            aim(at, change, topic, (int32_t)rj_load_be32(named.partitions.data + i));
        }
    }
    return visit(at, req);
}
