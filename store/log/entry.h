/* The format of the log's entries. docs/durability.md lays it out byte by byte. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/cursor.h"

#define RJ_FORMAT_VERSION 1
#define RJ_ENTRY_HEADER_BYTES UINT64_C(48)
#define RJ_ENTRY_ALIGNMENT UINT64_C(8)
/* The most that one append may take. Its entries survive a crash together or not at all. */
#define RJ_MAX_APPEND_BYTES (8 * RJ_MIB)

/* The numbers are stored. */
enum rj_entry_kind {
    RJ_ENTRY_FLUSH = 1,     /* Opens each write to the disk. */
    RJ_ENTRY_RECORD = 2,    /* A message as a RocketMQ record. */
    RJ_ENTRY_TIMER = 3,     /* A message that waits in a timer queue. */
    RJ_ENTRY_PAGE = 4,      /* A page of a queue's index. */
    RJ_ENTRY_QUEUE = 5,     /* A queue's first and next offsets. */
    RJ_ENTRY_PROGRESS = 6,  /* A group's offset in a queue. */
    RJ_ENTRY_OBJECT = 7,    /* A topic, group or other object of the catalog. */
    RJ_ENTRY_TRIM = 8,      /* The log before a position is no longer whole. */
    RJ_ENTRY_ITEMS = 9,     /* In checkpoints only: the part of an index that is in memory. */
    RJ_ENTRY_LEASES = 20,   /* What a group has been lent from a queue, or a change to that. */
    RJ_ENTRY_RECALLS = 10,  /* Which of 64 timers are recalled. */
    RJ_ENTRY_HALF = 11,     /* A message that waits for its transaction, or a mark about one. */
    RJ_ENTRY_BATCH = 40,    /* Messages as one of Kafka's record batches. */
    RJ_ENTRY_PRODUCER = 41, /* An idempotent producer's last batches in a queue. */
    RJ_ENTRY_PADDING = 42,  /* The room of a batch that was not to be stored. */
    RJ_ENTRY_ECHO = 30,     /* Second copies of earlier entries. */
    RJ_ENTRY_REPAIR = 31,   /* An operator has accepted what damage took before a position. */
};

struct rj_entry {
    uint64_t position;
    uint64_t key; /* The queue, or what else the entry is about. */
    uint64_t offset;
    uint64_t time_ms;
    uint32_t count; /* The offsets that it spans; below 2^24. */
    uint32_t tag;
    enum rj_entry_kind kind;
    struct rj_slice payload;
};

/* The room that an entry takes, up to where the next one starts. */
static inline uint64_t rj_entry_span(uint64_t payload_bytes)
{
    return rj_align_up(RJ_ENTRY_HEADER_BYTES + payload_bytes, RJ_ENTRY_ALIGNMENT);
}

static inline uint64_t rj_entry_end(const struct rj_entry *entry)
{
    return entry->position + rj_entry_span(entry->payload.len);
}

static inline bool rj_entry_is_message(const struct rj_entry *entry)
{
    return entry->kind == RJ_ENTRY_RECORD || entry->kind == RJ_ENTRY_TIMER ||
           entry->kind == RJ_ENTRY_HALF || entry->kind == RJ_ENTRY_BATCH;
}

/* An entry holds its own position mixed with the store's secret salt. So neither what a recycled
 * segment held before nor a message body that imitates an entry is ever taken for one. */
static inline bool rj_entry_is_stamped(const uint8_t *header, uint64_t position, uint64_t salt)
{
    return rj_load_le64(header + 8) == (position ^ salt);
}

/* Writes `entry` at `at`, which has room for its span. The payload may already be in its place. */
void rj_entry_write(uint8_t *at, const struct rj_entry *entry, uint64_t salt);
void rj_entry_put(struct rj_builder *out, const struct rj_entry *entry, uint64_t salt);

/* Reads a header without checking it, and takes the payload to follow it. */
static inline struct rj_entry rj_entry_read(const uint8_t *header, uint64_t salt)
{
    uint32_t kind_and_count = rj_load_le32(header + 44);
    return (struct rj_entry){
        .payload = rj_slice_of(header + RJ_ENTRY_HEADER_BYTES, rj_load_le32(header + 4)),
        .position = rj_load_le64(header + 8) ^ salt,
        .key = rj_load_le64(header + 16),
        .offset = rj_load_le64(header + 24),
        .time_ms = rj_load_le64(header + 32),
        .tag = rj_load_le32(header + 40),
        .count = kind_and_count >> 8,
        .kind = (enum rj_entry_kind)(kind_and_count & 0xff),
    };
}

/* Reads the next of the entries that lie end to end in a cursor, unchecked. False at the end. */
bool rj_entry_take(struct rj_cursor *cur, uint64_t salt, struct rj_entry *out);

/* Checks the checksum. The payload need not follow the header in memory. */
bool rj_entry_is_intact(const uint8_t *header, struct rj_slice payload);

/* Whether one flipped bit of its fields would explain why an entry is not intact. */
bool rj_entry_has_flipped_header(const uint8_t *header, struct rj_slice payload);

/* CRC-32C, continued from `seed`. */
uint32_t rj_checksum(uint32_t seed, struct rj_slice bytes);
