#include "tests/store/damage_support.h"

#include "codec/kafka/batch.h"
#include "store/log/segments.h"
#include "store/shard/internal.h"

void use_small_segments(void)
{
    rig->settings.segment_bytes = rig->settings.buffer_bytes = SMALL_SEGMENT_BYTES;
    rig->settings.cache_bytes = RJ_MIB;
}

uint64_t new_queue_of_four(const char *topic)
{
    struct rj_test_change change = rj_test_change(RJ_TOPIC, topic);
    change.definition.topic.write_queues = 4;
    return rj_queue_key(define_as(change), 0);
}

void fill_segments(uint64_t key, unsigned count)
{
    for (unsigned i = 0; i < 8 * count; i++) {
        (void)send_one(key, SMALL_SEGMENT_BYTES / 8);
    }
}

uint64_t log_end(void)
{
    rj_test_store_settle(rig);
    return metric("ramjet_log_durable_position");
}

void seal(void)
{
    rj_test_store_run_for(rig, 1500);
}

void zero_block(uint64_t position)
{
    char name[RJ_FILE_NAME_BYTES];
    uint64_t base = rj_align_down(position, rig->settings.segment_bytes);
    rj_test_disk_zero(rig->disk, rj_segment_name(base, name),
                      rj_align_down(position - base, RJ_BLOCK_BYTES), RJ_BLOCK_BYTES);
}

void lose_range(uint64_t start, uint64_t end)
{
    seal();
    crash();
    for (uint64_t at = start; at < end; at += RJ_BLOCK_BYTES) {
        zero_block(at);
    }
}

void lose_since(uint64_t start)
{
    seal();
    lose_range(start, log_end() - RJ_BLOCK_BYTES);
}

void assert_refused(const char *risk)
{
    rj_test_capture_reports();
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_DAMAGED);
    assert_ever_reported(risk);
    assert_ever_reported("ramjet store repair");
}

enum rj_err try_repair(struct rj_repair *outcome)
{
    return rj_store_repair(&rig->settings, rj_test_disk_interface(rig->disk), rig->now, outcome);
}

struct rj_repair repair(enum rj_timer_fate fate)
{
    struct rj_repair outcome = {.timers = fate};
    assert_ok(try_repair(&outcome));
    return outcome;
}

struct call {
    struct rj_test_job job;
    enum rj_err (*call)(struct rj_shard *, void *);
    void *context;
};

static enum rj_err run_call(struct rj_test_job *job, struct rj_shard *shard)
{
    const struct call *call = RJ_CONTAINER_OF(job, struct call, job);
    enum rj_err err = call->call(shard, call->context);
    if (err == RJ_OK) {
        rj_shard_stage(shard, &job->append);
    }
    return err;
}

enum rj_err call_on_shard(uint64_t key, enum rj_err (*call)(struct rj_shard *, void *),
                          void *context)
{
    static struct call job;
    job = (struct call){{.run = run_call}, call, context};
    return run_for_queue(key, &job.job);
}

static enum rj_pick inspect_all(void *context, uint32_t tag)
{
    (void)context, (void)tag;
    return RJ_PICK_INSPECT;
}

static enum rj_pick take_all(void *context, uint32_t tag, struct rj_slice payload)
{
    (void)context, (void)tag, (void)payload;
    return RJ_PICK_TAKE;
}

static enum rj_err call_read(struct rj_shard *shard, void *context)
{
    struct reading *reading = context;
    static struct rj_selection selection;
    selection.offset = reading->offset;
    selection.max_count = reading->max_count;
    selection.max_bytes = RJ_MIB;
    selection.pick = reading->inspects ? inspect_all : NULL;
    selection.inspect = take_all;
    const struct rj_queue *queue = rj_shard_find_queue(shard, reading->key);
    enum rj_err err = queue != NULL ? rj_shard_select(shard, queue, &selection) : RJ_ERR_NOT_FOUND;
    struct rj_entry entry;
    if (err == RJ_OK && selection.count > 0) {
        err = rj_shard_load(shard, &selection.items[0], shard->scratch, &entry);
    }
    reading->offset = err == RJ_OK ? selection.offset : reading->offset;
    return err;
}

enum rj_err try_read(struct reading *reading)
{
    return call_on_shard(reading->key, call_read, reading);
}

static void fill_half(struct rj_new_half *half, uint8_t *payload)
{
    rj_test_payload_fill(payload, HALF_BYTES, half->draft.tag);
}

static enum rj_err call_put_half(struct rj_shard *shard, void *half)
{
    return rj_shard_put_half(shard, half);
}

enum rj_err try_put_half(uint64_t key, struct rj_new_half *half)
{
    half->fill = fill_half;
    half->draft = (struct rj_draft){.queue_key = key, .payload_bytes = HALF_BYTES};
    half->check_in_ms = RJ_TEST_MS_PER_HOUR;
    return call_on_shard(key, call_put_half, half);
}

struct rj_new_half put_half(uint64_t key)
{
    struct rj_new_half half = {0};
    assert_ok(try_put_half(key, &half));
    return half;
}

struct outcome {
    uint64_t id;
    bool commits;
};

static enum rj_err call_decide(struct rj_shard *shard, void *context)
{
    const struct outcome *outcome = context;
    struct rj_half half;
    enum rj_err err = rj_shard_load_half(shard, outcome->id, &half);
    if (err != RJ_OK) {
        return err;
    }
    return (outcome->commits ? rj_shard_commit_half : rj_shard_roll_back_half)(shard, &half);
}

enum rj_err decide_half(uint64_t id, bool commits)
{
    return call_on_shard(rj_half_key(id), call_decide, &(struct outcome){id, commits});
}

struct loan {
    uint64_t key;
    uint64_t group_id;
    uint64_t offset;
};

static enum rj_err call_lend(struct rj_shard *shard, void *context)
{
    const struct loan *loan = context;
    struct rj_queue *queue = rj_shard_queue(shard, loan->key);
    struct rj_lease_run run = {
        loan->offset, 1, {.due_ms = rj_shard_running_ms(shard) + RJ_TEST_MS_PER_HOUR}};
    return queue != NULL
               ? rj_shard_change_leases(shard, queue,
                                        &(struct rj_lease_change){loan->group_id, 0, &run, 1}, NULL)
               : RJ_ERR_NO_MEMORY;
}

enum rj_err lend(uint64_t key, uint64_t group_id, uint64_t offset)
{
    return call_on_shard(key, call_lend, &(struct loan){key, group_id, offset});
}

enum rj_err try_set_timer(uint64_t key, uint64_t delay_ms, struct timer *out)
{
    static struct rj_test_send send;
    send = rj_test_send(key, 0, 100);
    send.draft.on_the_clock = true;
    send.draft.delay_ms = rig->now.wall_ms + delay_ms;
    enum rj_err err = run_for_queue(key, &send.job);
    if (err == RJ_OK) {
        const struct rj_shard *shard =
            rj_store_shard(rig->store, rj_key_shard(key, rig->shard_count));
        *out = (struct timer){send.draft, rj_shard_ticket(shard, &send.draft, send.queue->node.key,
                                                          send.receipt.offset,
                                                          rj_shard_due_ms(shard, &send.draft))};
    }
    return err;
}

struct timer set_timer(uint64_t key, uint64_t delay_ms)
{
    struct timer timer = {0};
    assert_ok(try_set_timer(key, delay_ms, &timer));
    return timer;
}

static enum rj_err call_recall(struct rj_shard *shard, void *context)
{
    const struct timer *timer = context;
    return rj_shard_recall(shard, &timer->ticket, rj_key_topic(timer->draft.queue_key),
                           timer->draft.delay_ms);
}

enum rj_err recall_timer(struct timer timer)
{
    return call_on_shard(timer.draft.queue_key, call_recall, &timer);
}

struct rj_slice two_records(uint8_t memory[TEST_BATCH_BYTES], int32_t count)
{
    struct rj_builder out = rj_builder_over(memory, TEST_BATCH_BYTES);
    (void)rj_builder_extend(&out, RJ_KAFKA_BATCH_HEADER_BYTES);
    for (int32_t i = 0; i < 2; i++) {
        rj_kafka_record_put(&out, &(struct rj_kafka_record){.offset_delta = i, .time_ms = 1}, 1);
    }
    struct rj_slice records = rj_slice_after(rj_builder_slice(&out), RJ_KAFKA_BATCH_HEADER_BYTES);
    rj_kafka_batch_seal(
        memory, &(struct rj_kafka_batch){.base_time_ms = 1, .count = count, .packed = records});
    return rj_builder_slice(&out);
}
