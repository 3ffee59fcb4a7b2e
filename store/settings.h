/* What the control plane decides about the store. */
#pragma once
#include "codec/base/basics.h"

#define RJ_MAX_SHARDS 64
#define RJ_MAX_REPLICAS 7 /* In a group, with its leader. */
#define RJ_MIN_SEGMENTS 8

enum rj_sync_mode {
    RJ_SYNC_ALWAYS,   /* An entry is committed once it is on disk. */
    RJ_SYNC_INTERVAL, /* Once it is in the buffer; the disk follows within `sync_interval_ms`. */
};

enum rj_full_policy {
    RJ_FULL_REFUSE,
    RJ_FULL_DROP_OLDEST
};

/* The least sizes below allow for the largest append, and for the key index. Without that index, a
 * segment may be as small as 128 KiB with a cache of 1 MiB, if the buffer is no smaller and no
 * append takes over a quarter of it.
 *
 * The atomic members can change while the store runs, and so can the last two. */
struct rj_store_settings {
    unsigned shard_count; /* One for each dispatcher. */
    enum rj_sync_mode sync;
    uint64_t sync_interval_ms;
    uint64_t segment_bytes;     /* A power of two, from 32 MiB. An existing store keeps its own. */
    uint64_t buffer_bytes;      /* A power of two, from 32 MiB. */
    uint64_t cache_bytes;       /* For reading older data, for each shard; from 16 MiB. */
    uint64_t index_bytes;       /* For the newest part of the queue indexes, for each shard. */
    uint64_t queue_bytes;       /* For queues, offsets and leases, for each shard. */
    uint64_t catalog_bytes;     /* For topics, groups and subscriptions. */
    _Atomic uint64_t max_bytes; /* 0 for the whole disk; otherwise at least RJ_MIN_SEGMENTS. */
    _Atomic uint64_t min_free_bytes; /* Left free on the file system. */
    _Atomic enum rj_full_policy when_full;
    _Atomic uint64_t retention_ms;
    /* How long an absent group still holds its unread messages. */
    _Atomic uint64_t group_patience_ms;
    _Atomic uint64_t checkpoint_bytes; /* The log's growth between checkpoints. */
    bool key_index;
    /* The indexer reads what other traffic leaves of this. */
    _Atomic uint64_t key_index_bytes_per_s;
    bool keeps_spares; /* Two segments that let consumers go on when the disk is full. */
    uint32_t max_topics;
    uint32_t max_groups;
};
