/* A topic's table of partitions in a cluster, as bytes. It is a list of runs, each of which gives
 * the next partition numbers to consecutive queues of one node. Runs are only added and lengthened,
 * until no node has the topic any more. Thread: any. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/cursor.h"

/* Queues past either limit get no partition. */
#define RJ_KAFKA_MAX_PARTITIONS 65536
#define RJ_KAFKA_MAX_RUNS 1024

/* What a node has of a topic. */
struct rj_kafka_holding {
    uint16_t node;
    uint32_t queues;   /* 0 once the topic has been deleted there. */
    uint64_t topic_id; /* In that node's catalog, so it tells a topic from its successor. */
    /* Its configs there, so that any broker can describe them. */
    uint64_t retention_ms;
    uint64_t max_batch_bytes;
};

/* Both leave out the node. */
void rj_kafka_holding_encode(struct rj_builder *out, const struct rj_kafka_holding *holding);
void rj_kafka_holding_decode(struct rj_cursor *cur, struct rj_kafka_holding *out);

struct rj_kafka_run {
    struct rj_kafka_holding holding;
    uint32_t first_queue;
    uint32_t count;
};

/* False at the end of the table. */
bool rj_kafka_table_next(struct rj_cursor *table, struct rj_kafka_run *out);
/* Whether bytes from another broker are whole runs within the limits. */
bool rj_kafka_table_is_sound(struct rj_slice table);
uint32_t rj_kafka_table_count(struct rj_slice table);

/* Gives the partition as a run of one. False if there is none of that number. */
bool rj_kafka_table_find(struct rj_slice table, uint32_t partition, struct rj_kafka_run *out);
/* It has no queues and no id if the table does not name the node. */
struct rj_kafka_holding rj_kafka_table_holding(struct rj_slice table, uint16_t node);
/* The first that has queues and is not that node's. Its node is 0 if there is none. */
struct rj_kafka_holding rj_kafka_table_other_holding(struct rj_slice table, uint16_t node);

/* Writes the table that follows from a node's news, which is empty if the topic has ended. */
void rj_kafka_table_revise(struct rj_slice table, struct rj_kafka_holding news,
                           struct rj_builder *out);
