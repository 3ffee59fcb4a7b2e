/* Kafka's record batch, format 2: a header, and records that may be compressed as a whole. */
#pragma once
#include "codec/base/inflate.h"
#include "codec/kafka/codes.h"

#define RJ_KAFKA_BATCH_HEADER_BYTES 61
#define RJ_KAFKA_MAX_BATCH_RECORDS (INT32_C(1) << 20)

struct rj_kafka_batch {
    int64_t base_offset;
    int64_t base_time_ms;
    int64_t max_time_ms;
    int64_t producer_id; /* Negative for none. */
    int32_t sequence;
    int32_t count;
    int16_t epoch;
    uint16_t attributes;
    struct rj_slice packed; /* The records, borrowed. */
};

/* A slice borrows, and its `data` is NULL for null. */
struct rj_kafka_record {
    int64_t time_ms;
    int32_t offset_delta;
    int32_t header_count;
    struct rj_slice key;
    struct rj_slice value;
    struct rj_slice headers; /* As encoded. */
};

static inline enum rj_codec rj_kafka_batch_codec(const struct rj_kafka_batch *batch)
{
    return (enum rj_codec)(batch->attributes & 7);
}

/* The size that a batch states in its first 12 bytes. */
static inline size_t rj_kafka_batch_bytes(const uint8_t *batch)
{
    return 12 + (size_t)rj_load_be32(batch + 8);
}

/* Reads the header of the batch that starts `bytes`, and checks only its size. */
RJ_MUST_USE bool rj_kafka_batch_read(struct rj_slice bytes, struct rj_kafka_batch *out);

/* Takes the next record off the front of the batch's inflated records. */
RJ_MUST_USE bool rj_kafka_record_next(struct rj_slice *rest, const struct rj_kafka_batch *batch,
                                      struct rj_kafka_record *out);
/* Takes the next of a record's headers, or returns false. */
bool rj_kafka_header_next(struct rj_slice *rest, struct rj_slice *name, struct rj_slice *value);

struct rj_kafka_check {
    /* The caller's. */
    struct rj_inflater *inflater;
    size_t max_bytes; /* Of the batch as sent, and of each record. */
    size_t max_inflated_bytes;
    bool allows_zstd;

    struct rj_kafka_batch batch; /* Its `max_time_ms` is that of the records. */
    size_t inflated_bytes;       /* 0 unless it is compressed. */
    bool overflowed;             /* Inflating failed, perhaps only for `max_inflated_bytes`. */
    const char *problem;         /* A constant phrase, if it was refused. */
};

/* Checks all that a consumer relies on, in what a producer sent for one partition. */
RJ_MUST_USE enum rj_kafka_error rj_kafka_batch_check(struct rj_slice bytes,
                                                     struct rj_kafka_check *check);

/* Gives a copy of a checked batch its offset, and the `max_time_ms` that the check found. */
void rj_kafka_batch_place(uint8_t *batch, uint64_t offset, int64_t max_time_ms);

/* To write one, add records to room for the header, and then seal it. */
size_t rj_kafka_record_bytes(const struct rj_kafka_record *record, int64_t base_time_ms);
void rj_kafka_record_put(struct rj_builder *out, const struct rj_kafka_record *record,
                         int64_t base_time_ms);
void rj_kafka_header_put(struct rj_builder *out, struct rj_slice name, struct rj_slice value);
/* Writes the header at `to`, which `packed.len` bytes of records follow. */
void rj_kafka_batch_seal(uint8_t *to, const struct rj_kafka_batch *batch);
