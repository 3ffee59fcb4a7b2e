#include "tests/store/support.h"

#include "store/log/segments.h"

struct rj_test_store *rig;

int create_rig(void **state)
{
    (void)state;
    rig = rj_test_store_create(1);
    return 0;
}

int destroy_rig(void **state)
{
    (void)state;
    rj_test_store_destroy(rig);
    return 0;
}

void renew_rig(uint64_t seed)
{
    rj_test_store_destroy(rig);
    rig = rj_test_store_create(seed);
}

void open_store(void)
{
    assert_ok(rj_test_store_open(rig));
}

void restart(void)
{
    rj_test_store_close(rig);
    open_store();
}

void crash(void)
{
    rj_test_disk_power_cut(rig->disk);
    rj_test_store_abandon(rig);
    rj_test_capture_reports();
}

void crash_and_open(void)
{
    crash();
    open_store();
}

void remove_checkpoints(void)
{
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    (void)disk->remove(disk, "checkpoint");
    (void)disk->remove(disk, "checkpoint.old");
}

bool file_exists(const char *name)
{
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    int file = -1;
    if (disk->open(disk, name, RJ_OPEN_READ, &file) != RJ_OK) {
        return false;
    }
    disk->close(disk, file);
    return true;
}

void damage_log(uint64_t position)
{
    char name[RJ_FILE_NAME_BYTES];
    uint64_t base = rj_align_down(position, rig->settings.segment_bytes);
    rj_test_disk_flip_bit(rig->disk, rj_segment_name(base, name), position - base, 0);
}

uint64_t metric(const char *name)
{
    return rj_test_store_metric(rig->store, name);
}

void start_for(uint64_t queue_key, struct rj_test_job *job)
{
    rj_test_store_start(rig, rj_key_shard(queue_key, rig->shard_count), job);
}

enum rj_err run_for_queue(uint64_t queue_key, struct rj_test_job *job)
{
    start_for(queue_key, job);
    return rj_test_store_await(rig, job);
}

const struct rj_object *find_object(enum rj_object_kind kind, const char *name)
{
    return rj_catalog_find(rj_store_catalog(rig->store), kind, rj_slice_of_text(name));
}

uint64_t define_as(struct rj_test_change change)
{
    assert_ok(run_for_queue(0, &change.job));
    const struct rj_definition *is = &change.definition;
    const struct rj_object *object =
        rj_catalog_find(rj_store_catalog(rig->store), is->kind, is->name);
    assert_non_null(object);
    return object->id;
}

uint64_t define(enum rj_object_kind kind, const char *name)
{
    return define_as(rj_test_change(kind, name));
}

void undefine(enum rj_object_kind kind, const char *name)
{
    struct rj_test_change change = rj_test_change(kind, name);
    change.deletes = true;
    assert_ok(run_for_queue(0, &change.job));
}

uint64_t new_queue(const char *topic)
{
    return rj_queue_key(define(RJ_TOPIC, topic), 0);
}

static struct rj_shard *shard_of(uint64_t key)
{
    return rj_store_shard(rig->store, rj_key_shard(key, rig->shard_count));
}

const struct rj_queue *queue_at(uint64_t key)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard_of(key), key);
    assert_non_null(queue);
    return queue;
}

static struct rj_test_send next_send(uint64_t key, uint32_t payload_bytes)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard_of(key), key);
    return rj_test_send(key, queue != NULL ? (uint32_t)queue->next_offset : 0, payload_bytes);
}

enum rj_err try_send(uint64_t key, uint32_t payload_bytes)
{
    /* The rig still has it if it is not answered. */
    static struct rj_test_send send;
    send = next_send(key, payload_bytes);
    return run_for_queue(key, &send.job);
}

struct rj_receipt send_one(uint64_t key, uint32_t payload_bytes)
{
    struct rj_test_send send = next_send(key, payload_bytes);
    assert_ok(run_for_queue(key, &send.job));
    return send.receipt;
}

void send_many(uint64_t key, uint64_t count, uint32_t payload_bytes)
{
    while (count > 0) {
        struct rj_test_send send = next_send(key, payload_bytes);
        send.count = (unsigned)rj_min(count, rj_max(RJ_MIB / rj_draft_span(&send.draft), 1));
        assert_ok(run_for_queue(key, &send.job));
        count -= send.count;
    }
}

uint64_t send_delayed(uint64_t key, uint32_t id, uint32_t payload_bytes, uint64_t delay_ms)
{
    struct rj_test_send send = rj_test_send(key, id, payload_bytes);
    send.draft.delay_ms = delay_ms;
    assert_ok(run_for_queue(key, &send.job));
    return send.receipt.position;
}

enum rj_err fill_store(uint64_t key)
{
    enum rj_err err = RJ_OK;
    for (unsigned i = 0; err == RJ_OK && i < 100; i++) {
        err = try_send(key, BIG_BYTES);
    }
    return err;
}

uint32_t payload_to_end_first_segment(void)
{
    return (uint32_t)(RJ_TEST_SEGMENT_BYTES - metric("ramjet_log_durable_position") -
                      RJ_FLUSH_BYTES - RJ_ENTRY_HEADER_BYTES);
}

void push_out_of_buffer(void)
{
    send_many(new_queue("filler"), 8, BIG_BYTES);
}

enum rj_err try_commit(uint64_t key, uint64_t group_id, uint64_t offset)
{
    struct rj_test_commit job = rj_test_commit(key, group_id, offset);
    return run_for_queue(key, &job.job);
}

void commit(uint64_t key, uint64_t group_id, uint64_t offset)
{
    assert_ok(try_commit(key, group_id, offset));
}

uint64_t committed_offset(uint64_t key, uint64_t group_id)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue_at(key), group_id);
    return progress != NULL ? progress->committed : RJ_NEVER;
}

const struct rj_selection *read_from(uint64_t key, uint64_t offset, size_t max_count)
{
    static struct rj_test_read read;
    rj_test_read_init(&read, key, offset, max_count);
    assert_ok(run_for_queue(key, &read.job));
    return &read.selection;
}

uint64_t count_messages(uint64_t key)
{
    uint64_t count = 0;
    for (uint64_t offset = 0; offset < queue_at(key)->max_offset;) {
        const struct rj_selection *selection = read_from(key, offset, RJ_MAX_SELECTED);
        for (size_t i = 0; i < selection->count; i++) {
            assert_true(selection->items[i].end > offset);
            offset = selection->items[i].end;
            assert_int_equal(selection->items[i].tag, offset - 1);
        }
        count += selection->count;
        offset = selection->offset;
    }
    return count;
}

void assert_holds(uint64_t key, uint64_t first, uint64_t end)
{
    assert_int_equal(queue_at(key)->min_offset, first);
    assert_int_equal(queue_at(key)->max_offset, end);
    assert_int_equal(count_messages(key), end - first);
}
