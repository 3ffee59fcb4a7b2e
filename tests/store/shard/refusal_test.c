/* What a shard does at its limits, and with entries and items that make no sense. Where the real
 * way there would take a million requests, a test sets the shard's state by hand. */
#include <signal.h>
#include <sys/mman.h>

#include "store/os/region.h"
#include "store/shard/internal.h"
#include "store/shard/unpack.h"
#include "store/upkeep/checkpoint.h"
#include "tests/store/damage_support.h"

/* Inside the first flush's padding. */
#define NOWHERE 2048

static uint64_t key;

static void open_with_topic(void)
{
    use_small_segments();
    rig->settings.shard_count = 1;
    open_store();
    key = new_queue("t");
    (void)send_one(key, 100);
}

static struct rj_shard *the_shard(void)
{
    return rj_store_shard(rig->store, 0);
}

static void entries_with_senseless_payloads_are_refused(void **state)
{
    (void)state;
    open_with_topic();
    const enum rj_entry_kind kinds[] = {RJ_ENTRY_OBJECT, RJ_ENTRY_PAGE, RJ_ENTRY_PROGRESS,
                                        RJ_ENTRY_RECALLS, RJ_ENTRY_BATCH};
    for (size_t i = 0; i < RJ_COUNT_OF(kinds); i++) {
        struct rj_entry entry = {
            .kind = kinds[i], .key = key, .offset = 1, .count = 1, .payload = RJ_LITERAL("zzzz")};
        assert_int_not_equal(rj_shard_apply(the_shard(), &entry), RJ_OK);
    }
}

/* Gives an entry of the first segment another kind, and a checksum to match. */
static void forge_kind(uint64_t position, enum rj_entry_kind kind)
{
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES];
    uint64_t start = rj_align_down(position, RJ_BLOCK_BYTES);
    rj_test_disk_peek(rig->disk, FIRST_SEGMENT, start, block, sizeof block);
    struct rj_entry entry = rj_entry_read(block + (position - start), 0);
    entry.kind = kind;
    rj_entry_write(block + (position - start), &entry, 0);
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    int file = -1;
    assert_ok(disk->open(disk, FIRST_SEGMENT, RJ_OPEN_WRITE, &file));
    assert_ok(disk->write(disk, file, start, block, sizeof block));
    disk->close(disk, file);
}

static void a_log_that_no_store_could_write_is_refused(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t position = send_one(key, 100).position;
    seal();
    crash();
    forge_kind(position, RJ_ENTRY_TIMER);
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_MALFORMED);
    forge_kind(position, RJ_ENTRY_FLUSH);
    damage_log(position - RJ_FLUSH_BYTES);
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_MALFORMED);
}

static void a_checkpoint_of_another_format_or_log_is_set_aside(void **state)
{
    (void)state;
    open_with_topic();
    struct rj_flush anchor = *rj_writer_last_flush(rj_store_writer(rig->store));
    crash();
    anchor.salt++;
    assert_ok(rj_checkpoint_write(rj_test_disk_interface(rig->disk), &anchor, NULL, 0));
    anchor.next++;
    assert_ok(rj_checkpoint_write(rj_test_disk_interface(rig->disk), &anchor, NULL, 0));
    open_store();
    assert_ever_reported("has another format");
    assert_ever_reported("belongs to another log");
    assert_holds(key, 0, 1);
}

static void a_shard_that_is_busy_asks_callers_to_wait(void **state)
{
    (void)state;
    open_with_topic();
    struct rj_shard *shard = the_shard();
    struct rj_queue *queue = rj_shard_find_queue(shard, key);
    assert_null(rj_queue_take_reset(queue, 1));
    undefine(RJ_TOPIC, "t");
    queue->watchers = queue;
    assert_int_equal(rj_shard_release_queue(shard, queue), RJ_ERR_WAIT);

    shard->reservation_count = RJ_MAX_RESERVATIONS;
    for (unsigned i = 0; i < 2; i++) {
        uint32_t bytes = 0;
        assert_ok(rj_shard_set_progress(shard, queue, 1, 1, &bytes));
        assert_true(bytes > 0);
    }
    shard->reservation_count = 0;
    rj_test_disk_fail(rig->disk, RJ_TEST_DISK_OTHER, RJ_ERR_IO, 1);
    assert_true(rj_store_fullness(rig->store) == 1);
}

static void a_reader_has_a_bounded_number_of_files(void **state)
{
    (void)state;
    open_with_topic();
    fill_segments(key, 16);
    restart();
    struct rj_reader *reader = the_shard()->reader;
    struct rj_entry entry;
    assert_int_equal(rj_reader_probe(reader, log_end() - 8, &entry), RJ_ERR_NOT_FOUND);
    for (uint64_t i = 0; i <= 16; i++) {
        assert_int_equal(rj_reader_want(reader, i * SMALL_SEGMENT_BYTES, 8),
                         i < 16 ? RJ_ERR_WAIT : RJ_ERR_FULL);
    }
}

static void a_partly_read_piece_is_read_again_only_in_a_later_round(void **state)
{
    (void)state;
    open_with_topic();
    do {
        restart();
    } while (log_end() / RJ_BLOCK_BYTES % 2 == 0);
    struct rj_reader *reader = the_shard()->reader;
    uint64_t end = log_end();
    assert_int_equal(rj_reader_want(reader, end - 8, 8), RJ_ERR_WAIT);
    fill_segments(key, 1);
    assert_ok(rj_reader_want(reader, end - 8, 8));
    assert_int_equal(rj_reader_want(reader, end, 8), RJ_ERR_FULL);
    (void)send_one(key, 100);
    assert_int_equal(rj_reader_want(reader, end, 8), RJ_ERR_WAIT);
}

static enum rj_pick inspect_all(void *context, uint32_t tag)
{
    (void)context, (void)tag;
    return RJ_PICK_INSPECT;
}

/* Selects from a queue whose one item leads nowhere. */
static enum rj_err call_select(struct rj_shard *shard, void *item)
{
    static struct rj_selection selection = {.max_count = 1, .pick = inspect_all};
    struct rj_queue queue = {.max_offset = 1, .index = {item, 1, 1}};
    selection.offset = 0;
    enum rj_err err = rj_shard_select(shard, &queue, &selection);
    assert_true(err != RJ_OK || (selection.count == 0 && selection.offset == 1));
    return err;
}

static enum rj_err call_load_member(struct rj_shard *shard, void *item)
{
    static uint8_t memory[256];
    return rj_shard_load_member(shard, item, memory, &(struct rj_entry){0});
}

static enum rj_err call_fetch_member(struct rj_shard *shard, void *position)
{
    return rj_shard_fetch_member(shard, *(uint64_t *)position, &(struct rj_entry){0});
}

static void items_that_lead_nowhere_are_passed_over(void **state)
{
    (void)state;
    open_with_topic();
    fill_segments(key, 1);
    restart();
    struct rj_shard *shard = the_shard();
    struct rj_item item = {.end = 1, .position = NOWHERE, .time_ms = 1, .payload_bytes = 8};
    assert_ok(call_on_shard(key, call_select, &item));
    assert_int_equal(call_on_shard(key, call_load_member, &item), RJ_ERR_DAMAGED);
    item.batch = true;
    assert_ok(call_on_shard(key, call_select, &item));

    item.payload_bytes = 5 * RJ_MIB;
    assert_int_equal(rj_index_descend(shard->reader, &shard->page, &(struct rj_item_run){&item, 1}),
                     RJ_ERR_DAMAGED);
    rj_test_store_close(rig);
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    assert_ok(disk->remove(disk, FIRST_SEGMENT));
    open_store();
    uint64_t offset = 0;
    struct rj_queue queue = {.max_offset = 1, .index = {&item, 1, 1}};
    assert_int_equal(rj_shard_seek_stamp(the_shard(), &queue, &offset, &(int64_t){1}), RJ_ERR_WAIT);
    assert_int_equal(offset, 1);
    assert_int_equal(call_on_shard(key, call_fetch_member, &(uint64_t){NOWHERE}), RJ_ERR_NOT_FOUND);
}

static enum rj_err call_put(struct rj_shard *shard, void *entry)
{
    return rj_shard_put(shard, RJ_TIER_MESSAGES, *(struct rj_entry *)entry);
}

/* Its header and its entry may claim other counts than its two records. Gives its position. */
static uint64_t put_batch(int32_t header_count, uint32_t entry_count)
{
    uint8_t memory[TEST_BATCH_BYTES];
    struct rj_entry entry = {
        .kind = RJ_ENTRY_BATCH,
        .key = key,
        .offset = queue_at(key)->next_offset,
        .count = entry_count,
        .payload = two_records(memory, header_count),
    };
    assert_ok(call_on_shard(key, call_put, &entry));
    return queue_at(key)->index.items[queue_at(key)->index.count - 1].position;
}

static void a_batch_that_cannot_be_opened_is_damaged(void **state)
{
    (void)state;
    open_with_topic();
    struct rj_item no_batch = queue_at(key)->index.items[0];
    no_batch.batch = true;
    assert_ok(call_on_shard(key, call_select, &no_batch));
    uint64_t position = put_batch(3, 3);
    assert_int_equal(call_on_shard(key, call_fetch_member, &position), RJ_ERR_DAMAGED);
    position = put_batch(2, 3);
    assert_int_equal(call_on_shard(key, call_fetch_member, &position), RJ_ERR_DAMAGED);
    position = put_batch(2, 2);
    assert_int_equal(call_on_shard(key, call_load_member, &(struct rj_item){.position = position}),
                     RJ_ERR_DAMAGED);

    /* Before a cut, it has merely expired. */
    rj_test_store_close(rig);
    damage_log(position + 60);
    open_store();
    the_shard()->sweep.cut = position + 1;
    assert_int_equal(call_on_shard(key, call_fetch_member, &position), RJ_ERR_NOT_FOUND);
}

static enum rj_err call_confirm(struct rj_shard *shard, void *context)
{
    const struct rj_new_half *half = context;
    return rj_shard_confirm_outcome(shard, half->id, half->position, false,
                                    &(struct rj_mark_search){0});
}

static void halves_and_recalls_are_refused_at_their_limits(void **state)
{
    (void)state;
    rig->settings.index_bytes = 1;
    open_with_topic();
    assert_int_equal(recall_timer(set_timer(key, 60000)), RJ_ERR_FULL);
    struct rj_new_half half = {.resumes = &(struct rj_resumption){.message.key = key + 1}};
    assert_int_equal(try_put_half(key, &half), RJ_ERR_NOT_FOUND);
    half = put_half(key);
    struct rj_leases *leases = rj_queue_leases(queue_at(rj_half_key(half.id)), RJ_TIMER_GROUP);
    leases->open = RJ_MAX_LEASES;
    assert_int_equal(try_put_half(key, &(struct rj_new_half){0}), RJ_ERR_FULL);
    leases->open = 1;
}

static void a_search_for_a_mark_outlasts_a_damaged_page_and_is_bounded(void **state)
{
    (void)state;
    open_with_topic();
    struct rj_new_half half = put_half(key);
    assert_ok(decide_half(half.id, false));
    struct rj_queue *marks =
        rj_shard_find_queue(the_shard(), rj_key_in_lane(RJ_ROLLBACK_TOPIC, rj_key_lane(key)));
    struct rj_item *item = marks->index.items;
    *item = (struct rj_item){.end = 1, .position = log_end() - 1024, .level = 1};
    assert_ok(call_on_shard(key, call_confirm, &half));

    /* The search for a later mark meets the page only when it looks for a gap before that. */
    *marks->index.items = (struct rj_item){.end = 1, .position = log_end() - 1024, .level = 1};
    half = put_half(key);
    assert_ok(decide_half(half.id, false));
    assert_ok(call_on_shard(key, call_confirm, &half));

    marks->index.count = 0;
    for (uint64_t end = 1; end <= 70000; end++) {
        assert_ok(rj_index_add(&marks->index, (struct rj_item){.end = end, .position = RJ_GIB}));
    }
    assert_int_equal(call_on_shard(key, call_confirm, &half), RJ_ERR_NOT_FOUND);
}

static void without_memory_only_a_group_that_has_an_offset_can_move_it(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t known = define(RJ_GROUP, "known");
    uint64_t late = define(RJ_GROUP, "late");
    commit(key, known, 0);
    the_shard()->commons->settings.queue_bytes = 0;
    assert_int_equal(try_commit(key, late, 1), RJ_ERR_BUDGET);
    struct rj_queue *queue = rj_shard_find_queue(the_shard(), key);
    assert_int_equal(rj_shard_reset_progress(the_shard(), queue, late, 1), RJ_ERR_BUDGET);
    rj_shard_note_progress(the_shard(), queue, late, 1);
    assert_null(rj_queue_progress(queue, late));
    commit(key, known, 1);
}

static struct rj_log_user *guarded_user;
static struct rj_log *raced_log;

/* Stands for another shard that takes all the room just after the check for it. */
static void overtake(int number)
{
    (void)number;
    /* NOLINTBEGIN(bugprone-signal-handler,cert-*): it interrupts one known store. */
    atomic_store(&raced_log->head, atomic_load(&raced_log->limit));
    (void)mprotect(guarded_user, sizeof *guarded_user, PROT_READ | PROT_WRITE);
    /* NOLINTEND(bugprone-signal-handler,cert-*) */
}

static void a_reservation_that_loses_a_race_for_the_last_room_leaves_no_mark(void **state)
{
    (void)state;
    open_with_topic();
    raced_log = the_shard()->log;
    guarded_user = rj_region_map(sizeof *guarded_user, false);
    assert_int_equal(mprotect(guarded_user, sizeof *guarded_user, PROT_READ), 0);
    void (*before)(int) = signal(SIGSEGV, overtake);
    enum rj_err err =
        rj_log_reserve(the_shard()->log, guarded_user, RJ_TIER_MESSAGES, 8, &(uint64_t){0});
    (void)signal(SIGSEGV, before);
    assert_int_equal(err, RJ_ERR_WAIT);
    assert_int_equal(atomic_load(&guarded_user->filling), RJ_NEVER);
    rj_region_unmap(guarded_user, sizeof *guarded_user);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(entries_with_senseless_payloads_are_refused),
        rig_test(a_log_that_no_store_could_write_is_refused),
        rig_test(a_checkpoint_of_another_format_or_log_is_set_aside),
        rig_test(a_shard_that_is_busy_asks_callers_to_wait),
        rig_test(a_reservation_that_loses_a_race_for_the_last_room_leaves_no_mark),
        rig_test(a_reader_has_a_bounded_number_of_files),
        rig_test(a_partly_read_piece_is_read_again_only_in_a_later_round),
        rig_test(items_that_lead_nowhere_are_passed_over),
        rig_test(a_batch_that_cannot_be_opened_is_damaged),
        rig_test(halves_and_recalls_are_refused_at_their_limits),
        rig_test(without_memory_only_a_group_that_has_an_offset_can_move_it),
        rig_test(a_search_for_a_mark_outlasts_a_damaged_page_and_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
