#include "dataplane/kafka/cluster/partitions.h"

enum {
    RUN_BYTES = 38
};

void rj_kafka_holding_encode(struct rj_builder *out, const struct rj_kafka_holding *holding)
{
    rj_builder_le32(out, holding->queues);
    rj_builder_le64(out, holding->topic_id);
    rj_builder_le64(out, holding->retention_ms);
    rj_builder_le64(out, holding->max_batch_bytes);
}

void rj_kafka_holding_decode(struct rj_cursor *cur, struct rj_kafka_holding *out)
{
    out->queues = rj_cursor_le32(cur);
    out->topic_id = rj_cursor_le64(cur);
    out->retention_ms = rj_cursor_le64(cur);
    out->max_batch_bytes = rj_cursor_le64(cur);
}

bool rj_kafka_table_next(struct rj_cursor *table, struct rj_kafka_run *out)
{
    out->holding.node = rj_cursor_le16(table);
    rj_kafka_holding_decode(table, &out->holding);
    out->first_queue = rj_cursor_le32(table);
    out->count = rj_cursor_le32(table);
    return !table->failed;
}

static void put_run(struct rj_builder *out, const struct rj_kafka_run *run)
{
    if (run->count > 0) {
        rj_builder_le16(out, run->holding.node);
        rj_kafka_holding_encode(out, &run->holding);
        rj_builder_le32(out, run->first_queue);
        rj_builder_le32(out, run->count);
    }
}

bool rj_kafka_table_is_sound(struct rj_slice table)
{
    bool sound = table.len % RUN_BYTES == 0 && table.len / RUN_BYTES <= RJ_KAFKA_MAX_RUNS;
    uint64_t count = 0;
    struct rj_cursor cur = rj_cursor_over(table);
    for (struct rj_kafka_run run; sound && rj_kafka_table_next(&cur, &run);) {
        sound = run.first_queue <= count && (count += run.count) <= RJ_KAFKA_MAX_PARTITIONS;
    }
    return sound;
}

uint32_t rj_kafka_table_count(struct rj_slice table)
{
    uint32_t count = 0;
    struct rj_cursor cur = rj_cursor_over(table);
    for (struct rj_kafka_run run; rj_kafka_table_next(&cur, &run);) {
        count += run.count;
    }
    return count;
}

bool rj_kafka_table_find(struct rj_slice table, uint32_t partition, struct rj_kafka_run *out)
{
    for (struct rj_cursor cur = rj_cursor_over(table); rj_kafka_table_next(&cur, out);
         partition -= out->count) {
        if (partition < out->count) {
            out->first_queue += partition;
            out->count = 1;
            return true;
        }
    }
    return false;
}

struct rj_kafka_holding rj_kafka_table_holding(struct rj_slice table, uint16_t node)
{
    struct rj_cursor cur = rj_cursor_over(table);
    for (struct rj_kafka_run run; rj_kafka_table_next(&cur, &run);) {
        if (run.holding.node == node) {
            return run.holding;
        }
    }
    return (struct rj_kafka_holding){.node = node};
}

struct rj_kafka_holding rj_kafka_table_other_holding(struct rj_slice table, uint16_t node)
{
    struct rj_cursor cur = rj_cursor_over(table);
    for (struct rj_kafka_run run; rj_kafka_table_next(&cur, &run);) {
        if (run.holding.node != node && run.holding.queues > 0) {
            return run.holding;
        }
    }
    return (struct rj_kafka_holding){0};
}

void rj_kafka_table_revise(struct rj_slice table, struct rj_kafka_holding news,
                           struct rj_builder *out)
{
    bool succeeds = rj_kafka_table_holding(table, news.node).topic_id != news.topic_id;
    if (news.queues == 0 && succeeds) { /* It is late news of an earlier topic. */
        rj_builder_put(out, table);
        return;
    }
    if ((news.queues == 0 || succeeds) &&
        rj_kafka_table_other_holding(table, news.node).node == 0) {
        table.len = 0;
    }
    uint32_t numbered = 0; /* Of the node's queues. */
    struct rj_kafka_run last = {0};
    struct rj_cursor cur = rj_cursor_over(table);
    for (struct rj_kafka_run run; rj_kafka_table_next(&cur, &run); last = run) {
        put_run(out, &last);
        if (run.holding.node == news.node) {
            run.holding = news;
            numbered += run.count;
        }
    }
    uint32_t more = (uint32_t)rj_min(news.queues - rj_min(news.queues, numbered),
                                     RJ_KAFKA_MAX_PARTITIONS - rj_kafka_table_count(table));
    if (last.holding.node != news.node && table.len / RUN_BYTES < RJ_KAFKA_MAX_RUNS) {
        put_run(out, &last);
        last = (struct rj_kafka_run){.holding = news, .first_queue = numbered};
    }
    last.count += last.holding.node == news.node ? more : 0;
    put_run(out, &last);
}
