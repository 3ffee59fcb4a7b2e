#include "store/shard/unpack.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/base/random.h"
#include "codec/rocketmq/tags.h"
#include "store/os/region.h"
#include "store/os/report.h"
#include "store/shard/internal.h"
#include "store/shard/view.h"

#define MAX_OPEN 2048
#define SLOTS (2 * MAX_OPEN)
/* More than a send may have, and little enough that a record fits the scratch. */
#define MAX_VALUE_BYTES (7 * RJ_MIB)
#define ARENA_BYTES (RJ_MAX_INFLATED_BYTES + (RJ_KAFKA_MAX_BATCH_RECORDS + 2) * sizeof(uint32_t))

/* A consumer comes back to a batch for each few messages, so the last ones stay open. When the
 * arena or the table is full, all are dropped. Until then none displaces another, or a selection of
 * both would depend on the cache for each in turn. It is made on first use. */
struct rj_unpacker {
    struct rj_inflater inflater;
    size_t used_bytes;
    size_t open_count;
    struct rj_open_batch slots[SLOTS]; /* One with no `starts` is empty. */
    uint8_t properties[RJ_KAFKA_PROPERTIES_BYTES];
    _Alignas(uint32_t) uint8_t arena[ARENA_BYTES];
};

void rj_unpacker_destroy(struct rj_unpacker *unpacker)
{
    if (unpacker != NULL) {
        rj_inflater_fini(&unpacker->inflater);
        rj_region_unmap(unpacker, sizeof *unpacker);
    }
}

/* The batch's own, or else an empty one. */
static struct rj_open_batch *slot_for(struct rj_unpacker *unpacker, uint64_t position)
{
    size_t at = rj_mix(position) % SLOTS;
    while (unpacker->slots[at].starts != NULL && unpacker->slots[at].entry.position != position) {
        at = (at + 1) % SLOTS;
    }
    return &unpacker->slots[at];
}

static const struct rj_open_batch *find_open(const struct rj_shard *shard, uint64_t position)
{
    const struct rj_open_batch *slot =
        shard->unpacker != NULL ? slot_for(shard->unpacker, position) : NULL;
    return slot != NULL && slot->starts != NULL ? slot : NULL;
}

static enum rj_err unpack(struct rj_unpacker *unpacker, struct rj_open_batch *batch)
{
    if (!rj_kafka_batch_read(batch->entry.payload, &batch->header)) {
        return RJ_ERR_MALFORMED;
    }
    struct rj_builder out =
        rj_builder_over(unpacker->arena + unpacker->used_bytes, ARENA_BYTES - unpacker->used_bytes);
    uint32_t *starts =
        (uint32_t *)(void *)rj_builder_extend(&out, batch->entry.count * sizeof *starts);
    size_t records_at = out.len;
    enum rj_err err =
        starts == NULL ? RJ_ERR_TOO_LARGE
                       : rj_inflate_into(&unpacker->inflater, rj_kafka_batch_codec(&batch->header),
                                         batch->header.packed, &out);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_slice records = rj_slice_after(rj_builder_slice(&out), records_at);
    struct rj_slice rest = records;
    for (uint32_t i = 0; i < batch->entry.count; i++) {
        struct rj_kafka_record record;
        starts[i] = (uint32_t)(records.len - rest.len);
        if (!rj_kafka_record_next(&rest, &batch->header, &record) ||
            record.value.len > MAX_VALUE_BYTES) {
            return RJ_ERR_MALFORMED;
        }
    }
    batch->entry.payload = records;
    batch->starts = starts;
    unpacker->used_bytes += rj_align_up(out.len, sizeof *starts);
    return RJ_OK;
}

enum rj_err rj_shard_open_batch(struct rj_shard *shard, const struct rj_item *item,
                                const struct rj_open_batch **out)
{
    if ((*out = find_open(shard, item->position)) != NULL) {
        rj_reader_keep(shard->reader, item->position, RJ_ENTRY_HEADER_BYTES + item->payload_bytes);
        return RJ_OK;
    }
    if (shard->unpacker == NULL &&
        (shard->unpacker = rj_region_map(sizeof *shard->unpacker, false)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_unpacker *unpacker = shard->unpacker;
    struct rj_open_batch batch = {0};
    enum rj_err err = rj_shard_view(shard, item, shard->scratch, &batch.entry);
    if (err != RJ_OK) {
        return err;
    }
    err = unpacker->open_count < MAX_OPEN ? unpack(unpacker, &batch) : RJ_ERR_FULL;
    if (err != RJ_OK && err != RJ_ERR_NO_MEMORY && unpacker->used_bytes > 0) {
        memset(unpacker->slots, 0, sizeof unpacker->slots);
        unpacker->used_bytes = unpacker->open_count = 0;
        err = unpack(unpacker, &batch);
    }
    if (err == RJ_OK) {
        *out = memcpy(slot_for(unpacker, item->position), &batch, sizeof batch);
        unpacker->open_count++;
    } else if (err != RJ_ERR_NO_MEMORY) {
        rj_counter_add(&shard->damaged_reads, 1);
        rj_report(RJ_WARNING, "skipping the batch at position %" PRIu64 " (%s)", item->position,
                  rj_err_text(err));
        err = RJ_ERR_DAMAGED;
    }
    return err;
}

struct rj_kafka_record rj_open_batch_record(const struct rj_open_batch *batch, uint32_t index)
{
    struct rj_kafka_record record;
    struct rj_slice rest = rj_slice_after(batch->entry.payload, batch->starts[index]);
    bool whole = rj_kafka_record_next(&rest, &batch->header, &record);
    RJ_ASSERT(whole);
    return record;
}

struct rj_record rj_shard_batch_message(struct rj_shard *shard, const struct rj_open_batch *batch,
                                        uint32_t index)
{
    struct rj_kafka_record original = rj_open_batch_record(batch, index);
    struct rj_record record = rj_kafka_record_to_rocketmq(&original, shard->unpacker->properties);
    const struct rj_object *topic =
        rj_catalog_get(&shard->commons->catalog, rj_key_topic(batch->entry.key));
    record.topic = topic != NULL ? topic->is.name : RJ_LITERAL("");
    record.queue_id = (int32_t)rj_key_number(batch->entry.key);
    return record;
}

uint32_t rj_batch_message_tag(const struct rj_record *message)
{
    return rj_tag_hash_in(message->properties);
}

static void present(const struct rj_open_batch *batch, uint32_t index,
                    const struct rj_record *record, uint8_t *memory, struct rj_entry *out)
{
    *out = batch->entry;
    out->kind = RJ_ENTRY_RECORD;
    out->position += index;
    out->offset += index;
    out->count = 1;
    out->tag = rj_batch_message_tag(record);
    out->payload = rj_slice_of(memory, rj_record_encode(memory, record));
}

enum rj_err rj_shard_load_member(struct rj_shard *shard, const struct rj_item *item,
                                 uint8_t *memory, struct rj_entry *out)
{
    uint32_t index = item->tag;
    const struct rj_open_batch *batch = find_open(shard, item->position - index);
    if (batch == NULL) {
        enum rj_err err = rj_reader_probe(shard->reader, item->position - index, out);
        if (err == RJ_OK) {
            struct rj_item whole = rj_item_of_message(out);
            err = whole.batch && index < out->count ? rj_shard_open_batch(shard, &whole, &batch)
                                                    : RJ_ERR_DAMAGED;
        }
        if (err != RJ_OK) {
            return err == RJ_ERR_NOT_FOUND ? RJ_ERR_DAMAGED : err;
        }
    }
    struct rj_record record = rj_shard_batch_message(shard, batch, index);
    if (rj_record_bytes(&record) != item->payload_bytes) {
        return RJ_ERR_DAMAGED; /* Its topic has just been deleted. */
    }
    present(batch, index, &record, memory, out);
    return RJ_OK;
}

/* The last entry that starts at or before `position`, as far back as a batch's first message can
 * be. */
static enum rj_err find_holder(struct rj_shard *shard, uint64_t position, struct rj_entry *out)
{
    if (position >= atomic_load(&shard->log->committed)) {
        return RJ_ERR_NOT_FOUND;
    }
    uint64_t last = rj_align_down(position, RJ_ENTRY_ALIGNMENT);
    uint64_t reach = rj_min(last % shard->log->segment_bytes, RJ_KAFKA_MAX_BATCH_RECORDS);
    enum rj_err err = RJ_ERR_NOT_FOUND;
    for (uint64_t back = 0; back <= reach && err == RJ_ERR_NOT_FOUND; back += RJ_ENTRY_ALIGNMENT) {
        if (back % RJ_BLOCK_BYTES == 0 && last - back < atomic_load(&shard->log->durable) &&
            rj_reader_want(shard->reader, last - back, RJ_ENTRY_ALIGNMENT) == RJ_ERR_DAMAGED) {
            break; /* The segment is gone. */
        }
        err = rj_reader_probe(shard->reader, last - back, out);
    }
    return err;
}

enum rj_err rj_shard_fetch_member(struct rj_shard *shard, uint64_t position, struct rj_entry *out)
{
    enum rj_err err = find_holder(shard, position, out);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_item whole = rj_item_of_message(out);
    uint64_t index = position - out->position;
    if (!whole.batch || index >= out->count || rj_shard_is_orphan(shard, out->key)) {
        return RJ_ERR_NOT_FOUND;
    }
    /* A hole may begin in the middle of a batch that has expired, which is no damage. */
    if (whole.position < shard->sweep.cut && find_open(shard, whole.position) == NULL &&
        (err = rj_reader_load(shard->reader, whole.position, whole.payload_bytes, shard->scratch,
                              out)) != RJ_OK) {
        return err == RJ_ERR_DAMAGED ? RJ_ERR_NOT_FOUND : err;
    }
    const struct rj_open_batch *batch = NULL;
    shard->reading_key = out->key;
    if ((err = rj_shard_open_batch(shard, &whole, &batch)) == RJ_OK) {
        struct rj_record record = rj_shard_batch_message(shard, batch, (uint32_t)index);
        present(batch, (uint32_t)index, &record, shard->scratch, out);
    }
    return err;
}

enum rj_err rj_shard_narrow_item(struct rj_shard *shard, struct rj_item *item, uint64_t offset)
{
    struct rj_entry entry;
    enum rj_err err = rj_reader_probe(shard->reader, item->position, &entry);
    if (err == RJ_OK && entry.count > 0 && entry.offset + entry.count == item->end) {
        offset = rj_max(offset, entry.offset);
        item->end = offset + 1;
        item->position += offset - entry.offset;
        item->payload_bytes /= entry.count;
    }
    item->tag = 0;
    /* A batch that is damaged counts as its last message. */
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}
