/* A feed's way round the dispatchers, and the encoding of its batch. */
#include "codec/base/assert.h"
#include "codec/base/number.h"
#include "codec/rocketmq/packing.h"
#include "codec/stomp/mapping.h"
#include "dataplane/core/objects.h"
#include "dataplane/core/traffic.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/stomp/feed.h"
#include "store/shard/room.h"
#include "store/shard/view.h"

/* Nothing wakes a feed when its topic gains queues, or its group may take more leases. */
#define LOOK_AGAIN_NS (5 * RJ_NS_PER_S)
#define STALLED_NS (20 * RJ_NS_PER_MS)
#define OWN_LINES_BYTES 256

static bool is_full(const struct rj_stomp_feed *feed)
{
    return feed->count >= feed->max_count || feed->needs_room;
}

enum rj_err rj_stomp_first_offset(struct rj_station *at, const struct rj_queue *queue,
                                  struct rj_stomp_start start, uint64_t *offset)
{
    if (start.at_last) {
        start.query.offset = rj_max(queue->max_offset, 1) - 1;
    }
    return rj_shard_seek_offset(at->shard, queue, start.query, offset);
}

static void put_number(struct rj_builder *out, struct rj_slice name, uint64_t number)
{
    rj_builder_put(out, name);
    rj_builder_decimal(out, (int64_t)number);
}

static void put_lines(struct rj_builder *out, const struct rj_stomp_delivery *delivery,
                      const struct rj_entry *entry, const struct rj_record *record, bool compressed)
{
    put_number(out, RJ_LITERAL("message-id:"), delivery->position);
    put_number(out, RJ_LITERAL("\nx-stream-offset:"), delivery->offset);
    put_number(out, RJ_LITERAL("\nx-stream-queue:"), rj_key_number(delivery->queue_key));
    put_number(out, RJ_LITERAL("\nx-stream-time:"), entry->time_ms);
    if (delivery->count > 1) {
        put_number(out, RJ_LITERAL("\nredelivered:true\nx-delivery-count:"), delivery->count);
    }
    put_number(out, RJ_LITERAL("\ncontent-length:"), record->body.len);
    rj_builder_put(out, compressed ? RJ_LITERAL("\nrocketmq-compressed:true\n") : RJ_LITERAL("\n"));
    rj_stomp_put_user_headers(out, record->properties);
    rj_builder_u8(out, '\n');
}

/* RJ_ERR_FULL if the message must wait for the next batch. */
static enum rj_err make_room(struct rj_station *at, struct rj_stomp_feed *feed, size_t bytes)
{
    struct rj_block **batch = &feed->job.req.reply;
    if (*batch != NULL && (*batch)->capacity - (*batch)->end >= bytes) {
        return RJ_OK;
    }
    if (feed->count > 0 || (bytes > feed->max_bytes && !feed->is_large)) {
        feed->needs_room = feed->count == 0;
        feed->max_count = feed->count;
        return RJ_ERR_FULL;
    }
    rj_block_release(*batch);
    if ((*batch = rj_pool_take(at->pool, rj_max(bytes, feed->max_bytes))) == NULL) {
        rj_plant_note_hunger(at->plant, at->now);
        return RJ_ERR_WAIT;
    }
    (*batch)->next = NULL;
    return RJ_OK;
}

static enum rj_err encode(struct rj_station *at, struct rj_stomp_feed *feed,
                          const struct rj_entry *entry, struct rj_record record,
                          struct rj_stomp_parcel parcel)
{
    struct rj_stomp_reader *reader = &at->plant->stomp->readers[at->number];
    struct rj_slice plain = record.body;
    enum rj_err err =
        parcel.is_dead ? RJ_OK : rj_packing_plain_body(&record, &reader->inflater, &plain);
    bool compressed = err != RJ_OK;
    if (err == RJ_ERR_NO_MEMORY) {
        return err;
    }
    record.body = parcel.is_dead ? entry->payload : compressed ? record.body : plain;
    record.properties.len = parcel.is_dead ? 0 : record.properties.len;
    size_t most = sizeof parcel + 3 * record.properties.len + RJ_STOMP_RENAMING_BYTES +
                  OWN_LINES_BYTES + record.body.len;
    if ((err = make_room(at, feed, most)) != RJ_OK) {
        return err;
    }
    struct rj_block *batch = feed->job.req.reply;
    struct rj_builder out =
        rj_builder_over(batch->data + batch->end + sizeof parcel, most - sizeof parcel);
    rj_builder_put(&out, record.properties);
    parcel.properties_bytes = (uint32_t)out.len;
    if (!parcel.is_dead) {
        put_lines(&out, &parcel.delivery, entry, &record, compressed);
    }
    parcel.lines_bytes = (uint32_t)out.len - parcel.properties_bytes;
    parcel.has_escapes =
        memchr(out.data + parcel.properties_bytes, '\\', parcel.lines_bytes) != NULL;
    rj_builder_put(&out, record.body);
    rj_builder_u8(&out, '\0');
    parcel.body_bytes = (uint32_t)record.body.len + 1;
    memcpy(batch->data + batch->end, &parcel, sizeof parcel);
    batch->end += (uint32_t)rj_stomp_parcel_span(&parcel);
    feed->count++;
    return RJ_OK;
}

enum rj_err rj_stomp_pack(struct rj_station *at, struct rj_stomp_feed *feed,
                          const struct rj_item *item, struct rj_stomp_parcel parcel,
                          enum rj_stomp_packing *out)
{
    struct rj_builder *memory = &at->plant->stomp->readers[at->number].record;
    if (rj_builder_extend(rj_builder_reset(memory), item->payload_bytes + 1U) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_entry entry = {0};
    struct rj_record record;
    enum rj_err err = rj_shard_view(at->shard, item, memory->data, &entry);
    struct rj_slice stored = entry.payload;
    *out = RJ_STOMP_NOT_FOR_IT;
    if (err != RJ_OK || rj_record_decode(&stored, &record, NULL) != RJ_OK ||
        !rj_stomp_is_for(record.properties, feed->kind)) {
        return err == RJ_ERR_DAMAGED ? RJ_OK : err;
    }
    if (feed->selector != NULL && !parcel.is_dead &&
        !rj_sql_matches(feed->selector->sql, record.properties)) {
        *out = RJ_STOMP_NOT_SELECTED;
        return RJ_OK;
    }
    parcel.delivery.position = entry.position;
    parcel.delivery.offset = item->end - 1;
    err = encode(at, feed, &entry, record, parcel);
    *out = err == RJ_OK ? RJ_STOMP_PACKED : RJ_STOMP_NO_ROOM;
    return err == RJ_ERR_FULL ? RJ_OK : err;
}

static enum rj_err copy(struct rj_station *at, struct rj_stomp_feed *feed,
                        const struct rj_queue *queue, struct rj_stomp_cursor *cursor)
{
    enum rj_err err = RJ_OK;
    if (cursor->offset == RJ_STOMP_UNKNOWN_OFFSET &&
        (err = rj_stomp_first_offset(at, queue, feed->start, &cursor->offset)) == RJ_OK) {
        feed->moved = true;
    }
    if (err != RJ_OK || cursor->offset >= queue->max_offset) {
        return err;
    }
    struct rj_selection selection; /* Too large to clear. */
    selection.offset = cursor->offset;
    selection.max_count = feed->max_count - feed->count;
    selection.max_bytes = feed->max_bytes;
    selection.pick = NULL;
    if ((err = rj_shard_select(at->shard, queue, &selection)) != RJ_OK) {
        return err;
    }
    for (const struct rj_item *item = selection.items; item < selection.items + selection.count;
         item++) {
        struct rj_stomp_parcel parcel = {
            .delivery = {.queue_key = queue->node.key, .count = feed->again.count + 1}};
        enum rj_stomp_packing packing = RJ_STOMP_NO_ROOM;
        if ((err = rj_stomp_pack(at, feed, item, parcel, &packing)) != RJ_OK ||
            packing == RJ_STOMP_NO_ROOM) {
            selection.offset = item->end - 1;
            break;
        }
    }
    feed->moved |= selection.offset != cursor->offset;
    cursor->offset = selection.offset;
    feed->at_end &= cursor->offset >= queue->max_offset;
    return err;
}

static enum rj_verdict fetch_again(struct rj_station *at, struct rj_request *req)
{
    struct rj_stomp_feed *feed = RJ_CONTAINER_OF(req, struct rj_stomp_feed, job.req);
    const struct rj_queue *queue = rj_shard_find_queue(at->shard, feed->again.queue_key);
    if (queue == NULL || queue->min_offset > feed->again.offset || rj_station_is_stopping(at)) {
        return RJ_DONE;
    }
    struct rj_stomp_cursor cursor = {.offset = feed->again.offset};
    return copy(at, feed, queue, &cursor) == RJ_ERR_WAIT ? RJ_RETRY : RJ_DONE;
}

static enum rj_verdict end_round(struct rj_station *at, struct rj_stomp_feed *feed)
{
    struct rj_request *req = &feed->job.req;
    if (feed->count > 0 || feed->moved || feed->needs_room || feed->is_large) {
        return RJ_DONE;
    }
    rj_request_drop_reply(req);
    req->step = rj_stomp_gather;
    uint64_t due_ns = at->now.mono_ns + (feed->stalled ? STALLED_NS : LOOK_AGAIN_NS);
    return feed->at_end || feed->stalled
               ? rj_watch(req, rj_beacon_of(feed->topic_id), feed->flashes, due_ns)
               : RJ_YIELD;
}

/* A dispatcher visits all its queues before the feed moves on, and the first queue takes turns. */
static enum rj_verdict visit(struct rj_station *at, struct rj_request *req)
{
    struct rj_stomp_feed *feed = RJ_CONTAINER_OF(req, struct rj_stomp_feed, job.req);
    uint64_t *unvisited = RJ_STATE(req, uint64_t);
    bool waits = false;
    if (rj_catalog_get(at->catalog, feed->topic_id) == NULL) {
        return RJ_DONE;
    }
    for (uint32_t i = 0; i < feed->cursor_count && !is_full(feed); i++) {
        uint32_t number = (feed->next_queue + i) % feed->cursor_count;
        uint64_t key = rj_queue_key(feed->topic_id, number);
        if (!rj_station_owns(at, key)) {
            continue;
        }
        struct rj_queue *queue = rj_shard_queue(at->shard, key);
        bool fits =
            queue != NULL &&
            (feed->group_id == 0 || rj_shard_has_room_for_group(at->shard, queue, feed->group_id));
        enum rj_err err = !fits ? RJ_ERR_NO_MEMORY
                          : feed->group_id != 0
                              ? rj_stomp_lend(at, feed, queue, &feed->cursors[number])
                              : copy(at, feed, queue, &feed->cursors[number]);
        if (err == RJ_OK) {
            queue->flashes = true;
        }
        waits |= err == RJ_ERR_WAIT;
        feed->stalled |= err != RJ_OK && err != RJ_ERR_WAIT;
        feed->at_end &= err == RJ_OK;
    }
    *unvisited &= ~(UINT64_C(1) << at->number);
    if (is_full(feed)) {
        feed->at_end = false;
        return RJ_DONE;
    }
    if (waits && feed->count == 0) {
        return rj_then(req, rj_dispatcher_stall(at), rj_stomp_gather);
    }
    return *unvisited != 0 ? rj_move(req, (unsigned)__builtin_ctzll(*unvisited))
                           : end_round(at, feed);
}

enum rj_verdict rj_stomp_gather(struct rj_station *at, struct rj_request *req)
{
    struct rj_stomp_feed *feed = RJ_CONTAINER_OF(req, struct rj_stomp_feed, job.req);
    if (feed->copies.count > 0) {
        rj_traffic_note_read(at, feed->copies.count, feed->copies.bytes);
        feed->copies = (struct rj_stomp_copies){0};
    }
    if (feed->again.count > 0) {
        uint64_t due_ns = at->now.mono_ns + feed->delay_ms * RJ_NS_PER_MS;
        feed->delay_ms = 0;
        return rj_then(req, rj_park(req, NULL, due_ns), fetch_again);
    }
    /* Whoever cancels it flashes the beacon afterwards. */
    feed->flashes = rj_beacon_flashes(&at->plant->beacons, rj_beacon_of(feed->topic_id));
    const struct rj_object *topic = rj_catalog_get(at->catalog, feed->topic_id);
    if (atomic_load(&feed->cancelled) || rj_station_is_stopping(at) || topic == NULL ||
        rj_topic_queue_count(topic) > feed->cursor_count ||
        (feed->group_id != 0 && rj_catalog_get(at->catalog, feed->group_id) == NULL)) {
        feed->at_end = false;
        return RJ_DONE;
    }
    uint64_t *unvisited = RJ_STATE(req, uint64_t);
    *unvisited = 0;
    for (uint32_t i = 0; i < rj_min(feed->cursor_count, RJ_LANES); i++) {
        *unvisited |= UINT64_C(1) << rj_owner_of(at, rj_queue_key(feed->topic_id, i));
    }
    feed->at_end = true;
    feed->stalled = (topic->is.topic.perm & RJ_PERM_READ) == 0;
    if (feed->stalled) {
        feed->at_end = false;
        return end_round(at, feed);
    }
    RJ_ASSERT(feed->cursor_count > 0); /* No feed is launched without one. */
    feed->next_queue = (feed->next_queue + 1) % feed->cursor_count;
    req->step = visit;
    return rj_move(req, rj_owner_of(at, rj_queue_key(feed->topic_id, feed->next_queue)));
}
