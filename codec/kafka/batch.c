#include "codec/kafka/batch.h"

#include <isa-l/crc.h>
#include <zstd.h>

#include "codec/kafka/varint.h"

enum {
    LENGTH_AT = 8,
    LEADER_EPOCH_AT = 12,
    MAGIC_AT = 16,
    CRC_AT = 17,
    ATTRIBUTES_AT = 21,
    LAST_DELTA_AT = 23,
    BASE_TIME_AT = 27,
    MAX_TIME_AT = 35,
    PRODUCER_AT = 43,
    EPOCH_AT = 51,
    SEQUENCE_AT = 53,
    COUNT_AT = 57,
    MAGIC = 2,
};

enum attribute {
    APPEND_TIME = 0x08,
    TRANSACTIONAL = 0x10,
    CONTROL = 0x20,
};

/* The headers of compressed frames. */
enum {
    FLAGS_AT = 4,
    DICTIONARY = 0x01, /* LZ4's. */
    INDEPENDENT = 0x20,
    NO_WINDOW = 0x20, /* zstd's. */
    WINDOW_AT = 5,
    WINDOW_128_MIB = 0x88,
};

static uint32_t checksum(const uint8_t *batch)
{
    /* ISA-L does not write through the pointer. */
    return ~crc32_iscsi((uint8_t *)batch + ATTRIBUTES_AT,
                        (int)(rj_kafka_batch_bytes(batch) - ATTRIBUTES_AT), UINT32_MAX);
}

bool rj_kafka_batch_read(struct rj_slice bytes, struct rj_kafka_batch *out)
{
    struct rj_cursor cur = rj_cursor_over(bytes);
    out->base_offset = (int64_t)rj_cursor_be64(&cur);
    cur = rj_cursor_over(rj_cursor_take(&cur, rj_cursor_be32(&cur)));
    (void)rj_cursor_take(&cur, ATTRIBUTES_AT - LEADER_EPOCH_AT);
    out->attributes = rj_cursor_be16(&cur);
    (void)rj_cursor_take(&cur, BASE_TIME_AT - LAST_DELTA_AT);
    out->base_time_ms = (int64_t)rj_cursor_be64(&cur);
    out->max_time_ms = (int64_t)rj_cursor_be64(&cur);
    out->producer_id = (int64_t)rj_cursor_be64(&cur);
    out->epoch = (int16_t)rj_cursor_be16(&cur);
    out->sequence = (int32_t)rj_cursor_be32(&cur);
    out->count = (int32_t)rj_cursor_be32(&cur);
    out->packed = cur.rest;
    return !cur.failed;
}

static inline struct rj_slice take_nullable(struct rj_cursor *cur)
{
    int32_t bytes = rj_cursor_varint32(cur);
    return bytes == -1 ? rj_slice_of(NULL, 0) : rj_cursor_take(cur, (size_t)bytes);
}

bool rj_kafka_header_next(struct rj_slice *rest, struct rj_slice *name, struct rj_slice *value)
{
    struct rj_cursor cur = rj_cursor_over(*rest);
    *name = take_nullable(&cur);
    *value = take_nullable(&cur);
    *rest = cur.rest;
    return !cur.failed && name->data != NULL;
}

bool rj_kafka_record_next(struct rj_slice *rest, const struct rj_kafka_batch *batch,
                          struct rj_kafka_record *out)
{
    struct rj_cursor outer = rj_cursor_over(*rest);
    struct rj_cursor cur =
        rj_cursor_over(rj_cursor_take(&outer, (size_t)rj_cursor_varint32(&outer)));
    *rest = outer.rest;
    (void)rj_cursor_u8(&cur);
    out->time_ms = (int64_t)((uint64_t)batch->base_time_ms + (uint64_t)rj_cursor_varint(&cur));
    if (RJ_UNLIKELY((batch->attributes & APPEND_TIME) != 0)) {
        out->time_ms = batch->max_time_ms;
    }
    out->offset_delta = rj_cursor_varint32(&cur);
    out->key = take_nullable(&cur);
    out->value = take_nullable(&cur);
    out->header_count = rj_cursor_varint32(&cur);
    out->headers = cur.rest;
    return !cur.failed;
}

static enum rj_kafka_error refuse(struct rj_kafka_check *check, enum rj_kafka_error error,
                                  const char *problem)
{
    check->problem = problem;
    return error;
}

static bool has_whole_headers(struct rj_kafka_record *record)
{
    struct rj_slice name;
    struct rj_slice value;
    while (record->header_count > 0 && rj_kafka_header_next(&record->headers, &name, &value)) {
        record->header_count--;
    }
    return record->header_count == 0 && record->headers.len == 0;
}

RJ_FLATTEN static enum rj_kafka_error check_records(struct rj_slice rest,
                                                    struct rj_kafka_check *check)
{
    int64_t max_time_ms = INT64_MIN;
    for (int32_t i = 0; i < check->batch.count; i++) {
        struct rj_kafka_record record;
        size_t before = rest.len;
        if (!rj_kafka_record_next(&rest, &check->batch, &record) || !has_whole_headers(&record)) {
            return refuse(check, RJ_KAFKA_INVALID_RECORD, "a record is malformed or missing");
        }
        if (record.offset_delta != i) {
            return refuse(check, RJ_KAFKA_INVALID_RECORD, "the offset deltas do not count from 0");
        }
        if (before - rest.len > check->max_bytes) {
            return refuse(check, RJ_KAFKA_MESSAGE_TOO_LARGE,
                          "a record inflates past broker.max_message_size");
        }
        max_time_ms = record.time_ms > max_time_ms ? record.time_ms : max_time_ms;
    }
    check->batch.max_time_ms = max_time_ms;
    return rest.len == 0 ? RJ_KAFKA_OK
                         : refuse(check, RJ_KAFKA_INVALID_RECORD, "bytes follow the last record");
}

static enum rj_kafka_error check_frame(struct rj_slice bytes, struct rj_kafka_check *check)
{
    if (bytes.len <= MAGIC_AT || bytes.data[MAGIC_AT] < MAGIC) {
        return refuse(check, RJ_KAFKA_INVALID_RECORD, "there is no record batch of format 2");
    }
    if (bytes.data[MAGIC_AT] > MAGIC || !rj_kafka_batch_read(bytes, &check->batch)) {
        return refuse(check, RJ_KAFKA_CORRUPT_MESSAGE, "the batch's length or format is wrong");
    }
    if (rj_kafka_batch_bytes(bytes.data) != bytes.len) {
        return refuse(check, RJ_KAFKA_INVALID_RECORD, "a partition takes exactly one batch");
    }
    if (bytes.len > check->max_bytes) {
        return refuse(check, RJ_KAFKA_MESSAGE_TOO_LARGE,
                      "the batch is larger than broker.max_message_size");
    }
    return checksum(bytes.data) == rj_load_be32(bytes.data + CRC_AT)
               ? RJ_KAFKA_OK
               : refuse(check, RJ_KAFKA_CORRUPT_MESSAGE, "the batch's checksum is wrong");
}

static enum rj_kafka_error check_header(struct rj_slice bytes, struct rj_kafka_check *check)
{
    const struct rj_kafka_batch *batch = &check->batch;
    enum rj_codec method = rj_kafka_batch_codec(batch);
    if (batch->base_offset != 0 || batch->count < 1 ||
        rj_load_be32(bytes.data + LAST_DELTA_AT) != (uint32_t)batch->count - 1) {
        return refuse(check, RJ_KAFKA_INVALID_RECORD, "the batch's offsets and count disagree");
    }
    if (batch->count > RJ_KAFKA_MAX_BATCH_RECORDS) {
        return refuse(check, RJ_KAFKA_MESSAGE_TOO_LARGE, "the batch has over 1048576 records");
    }
    if ((batch->attributes & (TRANSACTIONAL | CONTROL)) != 0) {
        return refuse(check, RJ_KAFKA_INVALID_RECORD, "transactions are not supported");
    }
    if (batch->producer_id >= 0 && (batch->sequence < 0 || batch->epoch < 0)) {
        return refuse(check, RJ_KAFKA_INVALID_RECORD, "the sequence or the epoch is negative");
    }
    return method < RJ_CODEC_ZSTD || (method == RJ_CODEC_ZSTD && check->allows_zstd)
               ? RJ_KAFKA_OK
               : refuse(check, RJ_KAFKA_UNSUPPORTED_COMPRESSION_TYPE,
                        "this version of Produce has no such codec");
}

/* Of sound frames. A streaming decoder refuses a window over 128 MiB. */
static bool has_usual_windows(struct rj_slice frames)
{
    while (frames.len > WINDOW_AT) {
        size_t bytes = ZSTD_findFrameCompressedSize(frames.data, frames.len);
        if (ZSTD_isError(bytes) ||
            (rj_load_le32(frames.data) == ZSTD_MAGICNUMBER &&
             (frames.data[FLAGS_AT] & NO_WINDOW) == 0 && frames.data[WINDOW_AT] > WINDOW_128_MIB)) {
            return false;
        }
        frames = rj_slice_after(frames, bytes);
    }
    return true;
}

/* Of a batch that has been inflated. What only our decoders take would stop consumers for good. */
static const char *problem_for_clients(const struct rj_kafka_batch *batch)
{
    switch (rj_kafka_batch_codec(batch)) {
    case RJ_CODEC_LZ4:
        return (batch->packed.data[FLAGS_AT] & (INDEPENDENT | DICTIONARY)) == INDEPENDENT
                   ? NULL
                   : "LZ4 blocks must be independent, with no dictionary";
    case RJ_CODEC_ZSTD:
        return has_usual_windows(batch->packed) ? NULL : "the zstd window is over 128 MiB";
    default:
        return NULL;
    }
}

enum rj_kafka_error rj_kafka_batch_check(struct rj_slice bytes, struct rj_kafka_check *check)
{
    check->inflated_bytes = 0;
    check->overflowed = false;
    check->problem = NULL;
    enum rj_kafka_error error = check_frame(bytes, check);
    if (error != RJ_KAFKA_OK || (error = check_header(bytes, check)) != RJ_KAFKA_OK) {
        return error;
    }
    struct rj_slice records = check->batch.packed;
    enum rj_codec method = rj_kafka_batch_codec(&check->batch);
    if (method == RJ_CODEC_NONE) {
        return check_records(records, check);
    }
    enum rj_err err =
        rj_inflate(check->inflater, method, records, check->max_inflated_bytes, &records);
    /* A failure may have come at the very end. */
    check->inflated_bytes = err == RJ_OK ? records.len : check->max_inflated_bytes;
    check->overflowed = err != RJ_OK;
    switch (err) {
    case RJ_OK:
        check->problem = problem_for_clients(&check->batch);
        return check->problem != NULL ? RJ_KAFKA_INVALID_RECORD : check_records(records, check);
    case RJ_ERR_TOO_LARGE:
        return refuse(check, RJ_KAFKA_MESSAGE_TOO_LARGE, "the batch inflates past 16 MiB");
    case RJ_ERR_NO_MEMORY:
        return refuse(check, RJ_KAFKA_STORAGE_ERROR, "the broker is out of memory");
    default:
        return refuse(check, RJ_KAFKA_INVALID_RECORD, "the records cannot be decompressed");
    }
}

void rj_kafka_batch_place(uint8_t *batch, uint64_t offset, int64_t max_time_ms)
{
    rj_store_be64(batch, offset);
    rj_store_be32(batch + LEADER_EPOCH_AT, UINT32_MAX);
    if (RJ_UNLIKELY(rj_load_be64(batch + MAX_TIME_AT) != (uint64_t)max_time_ms)) {
        rj_store_be64(batch + MAX_TIME_AT, (uint64_t)max_time_ms);
        rj_store_be32(batch + CRC_AT, checksum(batch));
    }
}

static size_t varint_bytes(int64_t value)
{
    return rj_uvarint_bytes(rj_zigzag(value));
}

static size_t nullable_bytes(struct rj_slice value)
{
    return varint_bytes((int64_t)value.len) + value.len;
}

static void put_nullable(struct rj_builder *out, struct rj_slice value)
{
    rj_builder_varint(out, value.data != NULL ? (int64_t)value.len : -1);
    if (value.data != NULL) {
        rj_builder_put(out, value);
    }
}

static size_t content_bytes(const struct rj_kafka_record *record, int64_t base_time_ms)
{
    return 1 + varint_bytes(record->time_ms - base_time_ms) + varint_bytes(record->offset_delta) +
           nullable_bytes(record->key) + nullable_bytes(record->value) +
           varint_bytes(record->header_count) + record->headers.len;
}

size_t rj_kafka_record_bytes(const struct rj_kafka_record *record, int64_t base_time_ms)
{
    size_t bytes = content_bytes(record, base_time_ms);
    return varint_bytes((int64_t)bytes) + bytes;
}

void rj_kafka_record_put(struct rj_builder *out, const struct rj_kafka_record *record,
                         int64_t base_time_ms)
{
    rj_builder_varint(out, (int64_t)content_bytes(record, base_time_ms));
    rj_builder_u8(out, 0);
    rj_builder_varint(out, record->time_ms - base_time_ms);
    rj_builder_varint(out, record->offset_delta);
    put_nullable(out, record->key);
    put_nullable(out, record->value);
    rj_builder_varint(out, record->header_count);
    rj_builder_put(out, record->headers);
}

void rj_kafka_header_put(struct rj_builder *out, struct rj_slice name, struct rj_slice value)
{
    put_nullable(out, name);
    put_nullable(out, value);
}

void rj_kafka_batch_seal(uint8_t *to, const struct rj_kafka_batch *batch)
{
    rj_store_be64(to, (uint64_t)batch->base_offset);
    rj_store_be32(to + LENGTH_AT,
                  (uint32_t)(RJ_KAFKA_BATCH_HEADER_BYTES - LEADER_EPOCH_AT + batch->packed.len));
    rj_store_be32(to + LEADER_EPOCH_AT, UINT32_MAX);
    to[MAGIC_AT] = MAGIC;
    rj_store_be16(to + ATTRIBUTES_AT, batch->attributes);
    rj_store_be32(to + LAST_DELTA_AT, (uint32_t)batch->count - 1);
    rj_store_be64(to + BASE_TIME_AT, (uint64_t)batch->base_time_ms);
    rj_store_be64(to + MAX_TIME_AT, (uint64_t)batch->max_time_ms);
    rj_store_be64(to + PRODUCER_AT, (uint64_t)batch->producer_id);
    rj_store_be16(to + EPOCH_AT, (uint16_t)batch->epoch);
    rj_store_be32(to + SEQUENCE_AT, (uint32_t)batch->sequence);
    rj_store_be32(to + COUNT_AT, (uint32_t)batch->count);
    rj_store_be32(to + CRC_AT, checksum(to));
}
