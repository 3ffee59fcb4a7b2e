#include "store/shard/batches.h"

#include "codec/base/assert.h"
#include "store/shard/internal.h"
#include "store/shard/unpack.h"

/* Of batches that one call opens in vain. */
#define MAX_SOUGHT_BYTES (4 * RJ_MIB)

enum rj_batch_outcome rj_shard_write_batch(struct rj_shard *shard, struct rj_queue *queue,
                                           struct rj_slice batch, int64_t max_time_ms,
                                           uint64_t *offset)
{
    struct rj_kafka_batch header;
    bool checked = rj_kafka_batch_read(batch, &header);
    RJ_ASSERT(checked);
    *offset = queue->next_offset;
    enum rj_batch_outcome outcome =
        header.producer_id >= 0 ? rj_producers_admit(shard, queue->node.key, &header, offset)
                                : RJ_BATCH_STORED;
    uint8_t *payload = rj_log_at(shard->log, shard->write_at) + RJ_ENTRY_HEADER_BYTES;
    struct rj_entry entry = {
        .kind = RJ_ENTRY_PADDING,
        .key = queue->node.key,
        .payload = rj_slice_of(payload, rj_batch_payload_bytes(batch.len, header.count)),
    };
    uint8_t *end = payload;
    if (RJ_LIKELY(outcome == RJ_BATCH_STORED)) {
        end = rj_slice_copy(payload, batch);
        rj_kafka_batch_place(payload, *offset, max_time_ms);
        queue->next_offset += (uint32_t)header.count;
        queue->last_time_ms = rj_max(queue->last_time_ms, shard->now.wall_ms);
        entry.kind = RJ_ENTRY_BATCH;
        entry.offset = *offset;
        entry.count = (uint32_t)header.count;
        entry.time_ms = queue->last_time_ms;
        entry.tag = rj_stamp_encode(max_time_ms > 0 ? (uint64_t)max_time_ms : 0, entry.time_ms);
    }
    memset(end, 0, entry.payload.len - (size_t)(end - payload));
    rj_shard_write(shard, &entry);
    return outcome;
}

static bool find_in(const struct rj_open_batch *batch, uint64_t *offset, int64_t *stamp_ms)
{
    for (uint32_t i = 0; i < batch->entry.count; i++) {
        int64_t time_ms = rj_open_batch_record(batch, i).time_ms;
        if (time_ms >= *stamp_ms && batch->entry.offset + i >= *offset) {
            *offset = batch->entry.offset + i;
            *stamp_ms = time_ms;
            return true;
        }
    }
    return false;
}

enum rj_err rj_shard_seek_stamp(struct rj_shard *shard, const struct rj_queue *queue,
                                uint64_t *offset, int64_t *stamp_ms)
{
    for (uint64_t bytes = 0; bytes < MAX_SOUGHT_BYTES;) {
        struct rj_index_query query = {.offset = *offset, .stamp_ms = (uint64_t)*stamp_ms};
        struct rj_item_run run;
        enum rj_err err = rj_shard_find_items(shard, queue, query, &run);
        if (err != RJ_OK || run.count == 0) {
            return err == RJ_OK ? RJ_ERR_NOT_FOUND : err == RJ_ERR_DAMAGED ? RJ_ERR_WAIT : err;
        }
        struct rj_item item = run.items[0];
        if (!item.batch) {
            *offset = item.end - 1;
            *stamp_ms = (int64_t)item.time_ms;
            return RJ_OK;
        }
        const struct rj_open_batch *batch = NULL;
        err = rj_shard_open_batch(shard, &item, &batch);
        if (err == RJ_OK ? find_in(batch, offset, stamp_ms) : err != RJ_ERR_DAMAGED) {
            return err;
        }
        bytes += err == RJ_OK ? batch->entry.payload.len : item.payload_bytes;
        *offset = item.end;
    }
    return rj_shard_answer_caller(shard, RJ_ERR_WAIT);
}
