#include "dataplane/kafka/parcel.h"

#include <stdlib.h>

#include "codec/kafka/mapping.h"
#include "dataplane/kafka/state.h"
#include "store/shard/view.h"

struct packing {
    struct rj_parcel *parcel;
    struct rj_station *at;
    struct rj_request *req;
    enum rj_verdict *verdict;
    uint64_t max_bytes;
    uint64_t unpacked_bytes; /* Of the entries that are yet to come, as stored. */
    /* The batch that is being gathered, at the end of the last block, if its count is not 0. */
    struct rj_kafka_batch batch;
};

void rj_parcel_add(struct rj_parcel *parcel, struct rj_block *block)
{
    rj_parcel_join(parcel, &(struct rj_parcel){block, block, block->end - block->start, 0});
}

void rj_parcel_join(struct rj_parcel *to, struct rj_parcel *from)
{
    if (from->first != NULL) {
        *(to->first != NULL ? &to->last->next : &to->first) = from->first;
        to->last = from->last;
        to->bytes += from->bytes;
        *from = (struct rj_parcel){0};
    }
}

void rj_parcel_release(struct rj_parcel *parcel)
{
    for (struct rj_block *block; (block = parcel->first) != NULL;) {
        parcel->first = block->next;
        rj_block_release(block);
    }
    *parcel = (struct rj_parcel){0};
}

static uint8_t *end_of(const struct rj_parcel *parcel)
{
    return parcel->last->data + parcel->last->end;
}

static void advance(struct rj_parcel *parcel, size_t bytes)
{
    parcel->last->end += (uint32_t)bytes;
    parcel->bytes += (uint32_t)bytes;
}

static void seal(struct packing *packing)
{
    struct rj_kafka_batch *batch = &packing->batch;
    if (batch->count > 0) {
        rj_kafka_batch_seal(
            end_of(packing->parcel) - batch->packed.len - RJ_KAFKA_BATCH_HEADER_BYTES, batch);
        batch->count = 0;
    }
}

static bool has_room(const struct rj_parcel *parcel, size_t bytes)
{
    return parcel->last != NULL && parcel->last->capacity - parcel->last->end >= bytes;
}

/* Ends any batch that is being gathered. */
static bool make_room(struct packing *packing, size_t bytes)
{
    seal(packing);
    if (has_room(packing->parcel, bytes)) {
        return true;
    }
    /* Room past the limit would go unused, and after a body that has inflated, could make the
     * block larger than the whole pool. */
    uint64_t most = rj_max(bytes, packing->max_bytes);
    struct rj_block *block = rj_request_take_bulk(
        packing->at, packing->req, rj_min(bytes + packing->unpacked_bytes, most), packing->verdict);
    if (block != NULL) {
        rj_parcel_add(packing->parcel, block);
    }
    return block != NULL;
}

static enum rj_err copy_batch(struct packing *packing, const struct rj_item *item)
{
    if (!make_room(packing, item->payload_bytes)) {
        return RJ_ERR_FULL;
    }
    struct rj_entry entry;
    enum rj_err err = rj_shard_load(packing->at->shard, item, end_of(packing->parcel), &entry);
    struct rj_kafka_batch batch;
    if (err == RJ_OK && !rj_kafka_batch_read(entry.payload, &batch)) {
        err = RJ_ERR_DAMAGED;
    }
    if (err == RJ_OK) {
        advance(packing->parcel, rj_kafka_batch_bytes(entry.payload.data));
    }
    return err;
}

static enum rj_err gather(struct packing *packing, struct rj_kafka_record *record, uint64_t offset)
{
    struct rj_kafka_batch *batch = &packing->batch;
    record->offset_delta = batch->count;
    size_t bytes = batch->count > 0 ? rj_kafka_record_bytes(record, batch->base_time_ms) : 0;
    bool opens = batch->count == 0 || offset != (uint64_t)(batch->base_offset + batch->count) ||
                 !has_room(packing->parcel, bytes);
    if (opens) {
        record->offset_delta = 0;
        bytes = RJ_KAFKA_BATCH_HEADER_BYTES + rj_kafka_record_bytes(record, record->time_ms);
    }
    if (packing->parcel->bytes > 0 && packing->parcel->bytes + bytes > packing->max_bytes) {
        return RJ_ERR_TOO_LARGE;
    }
    if (opens) {
        if (!make_room(packing, bytes)) {
            return RJ_ERR_FULL;
        }
        *batch = (struct rj_kafka_batch){.base_offset = (int64_t)offset,
                                         .base_time_ms = record->time_ms,
                                         .producer_id = -1,
                                         .sequence = -1,
                                         .epoch = -1};
        advance(packing->parcel, RJ_KAFKA_BATCH_HEADER_BYTES);
        bytes -= RJ_KAFKA_BATCH_HEADER_BYTES;
    }
    struct rj_builder out = rj_builder_over(end_of(packing->parcel), bytes);
    rj_kafka_record_put(&out, record, batch->base_time_ms);
    advance(packing->parcel, bytes);
    batch->packed.len += bytes;
    batch->max_time_ms = record->time_ms;
    batch->count++;
    return RJ_OK;
}

static enum rj_err convert(struct packing *packing, const struct rj_item *item)
{
    struct rj_kafka_converter **converter =
        &rj_kafka_of(packing->at)->converters[packing->at->number];
    if (*converter == NULL && (*converter = calloc(1, sizeof **converter)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_entry entry;
    struct rj_record stored;
    struct rj_kafka_record record;
    enum rj_err err = rj_shard_view(packing->at->shard, item, (*converter)->stored, &entry);
    if (err == RJ_OK && rj_record_decode(&entry.payload, &stored, NULL) != RJ_OK) {
        err = RJ_ERR_DAMAGED;
    }
    if (err != RJ_OK ||
        (err = rj_kafka_record_from_rocketmq(&stored, &(*converter)->inflater,
                                             (*converter)->headers, &record)) != RJ_OK) {
        return err;
    }
    record.time_ms = (int64_t)entry.time_ms;
    return gather(packing, &record, entry.offset);
}

enum rj_err rj_parcel_fill(struct rj_parcel *parcel, struct rj_station *at, struct rj_request *req,
                           const struct rj_selection *selection, enum rj_verdict *verdict)
{
    struct packing packing = {parcel,           at, req, verdict, selection->max_bytes,
                              selection->bytes, {0}};
    enum rj_err err = RJ_OK;
    for (size_t i = 0; i < selection->count && err == RJ_OK; i++) {
        const struct rj_item *item = &selection->items[i];
        if (parcel->bytes > 0 && parcel->bytes + item->payload_bytes > packing.max_bytes) {
            break;
        }
        packing.unpacked_bytes -= item->payload_bytes;
        err = item->batch ? copy_batch(&packing, item) : convert(&packing, item);
        parcel->end_offset = err == RJ_OK ? item->end : parcel->end_offset;
        err = err == RJ_ERR_DAMAGED ? RJ_OK : err;
    }
    seal(&packing);
    if (parcel->bytes == 0) {
        rj_parcel_release(parcel);
    }
    return err == RJ_ERR_TOO_LARGE ? RJ_OK : err;
}
