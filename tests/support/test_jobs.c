#include "tests/support/test_jobs.h"

#include "codec/base/assert.h"
#include "store/os/region.h"

/* Each sector of a payload differs from every other. */
#define MARK_EVERY_BYTES 256

void rj_test_payload_fill(uint8_t *payload, size_t bytes, uint32_t id)
{
    memset(payload, (int)(id % 251), bytes);
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += MARK_EVERY_BYTES) {
        rj_store_le64(payload + at, (uint64_t)id << 32 | at);
    }
}

static void fill_messages(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_test_send *send = RJ_CONTAINER_OF(append, struct rj_test_send, job.append);
    struct rj_draft draft = send->draft;
    for (unsigned i = 0; i < send->count; i++, draft.tag++) {
        rj_test_payload_fill(rj_shard_payload_at(shard, &draft), draft.payload_bytes, draft.tag);
        struct rj_receipt receipt = rj_shard_write_message(shard, send->queue, &draft);
        send->receipt = i == 0 ? receipt : send->receipt;
    }
}

static enum rj_err run_send(struct rj_test_job *job, struct rj_shard *shard)
{
    struct rj_test_send *send = RJ_CONTAINER_OF(job, struct rj_test_send, job);
    send->queue = rj_shard_queue_for(shard, &send->draft);
    RJ_ASSERT(send->queue != NULL);
    job->append.bytes = (uint32_t)(send->count * rj_draft_span(&send->draft));
    rj_shard_stage(shard, &job->append);
    return RJ_OK;
}

struct rj_test_send rj_test_send(uint64_t queue_key, uint32_t id, uint32_t payload_bytes)
{
    return (struct rj_test_send){
        .job = {.run = run_send, .append = {.fill = fill_messages, .tier = RJ_TIER_MESSAGES}},
        .draft = {.queue_key = queue_key,
                  .kind = RJ_ENTRY_RECORD,
                  .tag = id,
                  .payload_bytes = payload_bytes},
        .count = 1,
    };
}

static void fill_progress(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_test_commit *commit = RJ_CONTAINER_OF(append, struct rj_test_commit, job.append);
    rj_shard_write_progress(shard, rj_shard_find_queue(shard, commit->queue_key), commit->group_id,
                            commit->offset);
}

static enum rj_err run_commit(struct rj_test_job *job, struct rj_shard *shard)
{
    struct rj_test_commit *commit = RJ_CONTAINER_OF(job, struct rj_test_commit, job);
    enum rj_err err = rj_shard_set_progress(shard, rj_shard_queue(shard, commit->queue_key),
                                            commit->group_id, commit->offset, &job->append.bytes);
    if (err == RJ_OK) {
        rj_shard_stage(shard, &job->append);
    }
    return err;
}

struct rj_test_commit rj_test_commit(uint64_t queue_key, uint64_t group_id, uint64_t offset)
{
    return (struct rj_test_commit){
        .job = {.run = run_commit, .append = {.fill = fill_progress, .tier = RJ_TIER_STATE}},
        .queue_key = queue_key,
        .group_id = group_id,
        .offset = offset,
    };
}

static enum rj_err run_change(struct rj_test_job *job, struct rj_shard *shard)
{
    struct rj_test_change *change = RJ_CONTAINER_OF(job, struct rj_test_change, job);
    return change->deletes
               ? rj_shard_undefine(shard, change->definition.kind, change->definition.name)
               : rj_shard_define(shard, &change->definition);
}

struct rj_test_change rj_test_change(enum rj_object_kind kind, const char *name)
{
    return (struct rj_test_change){
        .job.run = run_change,
        .definition = {.kind = kind, .name = rj_slice_of_text(name)},
    };
}

static enum rj_err load_and_check(struct rj_shard *shard, uint64_t queue_key,
                                  const struct rj_item *item, uint8_t *memory)
{
    struct rj_entry entry;
    enum rj_err err = rj_shard_load(shard, item, memory, &entry);
    if (err == RJ_OK) {
        uint8_t *expected = memory + item->payload_bytes;
        rj_test_payload_fill(expected, item->payload_bytes, item->tag);
        RJ_ASSERT(entry.kind == RJ_ENTRY_RECORD && entry.key == queue_key);
        RJ_ASSERT(entry.offset == item->end - 1 && entry.tag == item->tag);
        RJ_ASSERT(memcmp(memory, expected, item->payload_bytes) == 0);
    }
    RJ_ASSERT(err != RJ_ERR_WAIT); /* What was selected is at hand. */
    return err;
}

static enum rj_err run_read(struct rj_test_job *job, struct rj_shard *shard)
{
    struct rj_test_read *read = RJ_CONTAINER_OF(job, struct rj_test_read, job);
    struct rj_selection *selection = &read->selection;
    selection->offset = read->offset;
    enum rj_err err = rj_shard_select(shard, rj_shard_queue(shard, read->queue_key), selection);
    uint8_t *memory = err == RJ_OK ? rj_region_map(2 * RJ_MAX_APPEND_BYTES, false) : NULL;
    size_t kept = 0;
    for (size_t i = 0; err == RJ_OK && i < selection->count; i++) {
        err = load_and_check(shard, read->queue_key, &selection->items[i], memory);
        selection->items[kept] = selection->items[i];
        kept += err == RJ_OK;
        err = err == RJ_ERR_DAMAGED ? RJ_OK : err;
    }
    rj_region_unmap(memory, 2 * RJ_MAX_APPEND_BYTES);
    selection->count = kept;
    return err;
}

void rj_test_read_init(struct rj_test_read *read, uint64_t queue_key, uint64_t offset,
                       size_t max_count)
{
    read->job = (struct rj_test_job){.run = run_read};
    read->queue_key = queue_key;
    read->offset = offset;
    read->selection.max_count = max_count;
    read->selection.max_bytes = 4 * RJ_MIB;
    read->selection.pick = NULL;
}
