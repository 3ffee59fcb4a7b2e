#include "store/upkeep/damage.h"

#include "store/shard/batches.h"
#include "tests/store/damage_support.h"

static uint64_t key;

static void open_with_topic(void)
{
    use_small_segments();
    open_store();
    key = new_queue_of_four("t");
    seal();
}

static void a_damaged_last_message_is_named_and_its_offset_is_not_reused(void **state)
{
    (void)state;
    open_with_topic();
    (void)send_one(key + 1, 100);
    (void)send_one(key, 100);
    uint64_t position = send_one(key, 100).position;
    seal();
    crash();
    damage_log(position + 60);
    for (unsigned start = 0; start < 2; start++, crash()) {
        open_store();
        assert_ever_reported("topic \"t\", queue 0 from offset 1 to 1 are damaged");
        assert_int_equal(metric("ramjet_log_damaged_messages"), 1);
        assert_int_equal(queue_at(key)->next_offset, 2);
    }
    open_store();
    assert_int_equal(send_one(key, 100).offset, 2);
    assert_int_equal(count_messages(key), 2);
    assert_int_equal(send_one(key + 1, 100).offset, 1);
    assert_int_equal(send_one(key + 2, 100).offset, 0);
}

static void no_flipped_bit_in_a_header_lets_an_offset_be_reused(void **state)
{
    (void)state;
    for (uint64_t at = 0; at < RJ_ENTRY_HEADER_BYTES; at++) {
        renew_rig(at);
        open_with_topic();
        uint64_t position = send_one(key + 1, 100).position;
        seal();
        crash();
        damage_log(position + at);
        open_store();
        assert_true(send_one(key + 1, 100).offset > 0);
    }
}

static void after_a_lost_block_only_queues_with_no_later_message_skip_offsets(void **state)
{
    (void)state;
    open_with_topic();
    (void)send_one(key, 100);
    (void)send_one(key + 1, 100);
    uint64_t position = send_one(key, 100).position;
    (void)send_one(key + 1, 100);
    uint64_t newer = new_queue_of_four("newer");
    seal();
    crash();
    zero_block(position);
    open_store();
    assert_ever_reported("nothing shows what");
    assert_int_equal(send_one(key + 1, 100).offset, 2);
    assert_int_equal(send_one(newer, 100).offset, 0);
    uint64_t next = queue_at(key)->next_offset;
    assert_true(next > 2);
    restart();
    assert_int_equal(send_one(key, 100).offset, next);
    assert_int_equal(count_messages(key), 2);
}

static void a_damaged_definition_or_deletion_is_taken_from_its_copy(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t defined_at = find_object(RJ_TOPIC, "t")->logged_at;
    send_many(key, 3, 100);
    (void)send_one(new_queue("gone"), 100);
    uint64_t deleted_at = log_end();
    undefine(RJ_TOPIC, "gone");
    seal();
    crash();
    damage_log(defined_at + 60);
    damage_log(deleted_at + RJ_FLUSH_BYTES + 20);
    open_store();
    assert_ever_reported("took 2 damaged entries from their second copies");
    assert_null(find_object(RJ_TOPIC, "gone"));
    assert_holds(key, 0, 3);
    assert_int_equal(send_one(key, 100).offset, 3);
}

static void a_deletion_lost_with_its_copy_stops_the_start_until_a_repair(void **state)
{
    (void)state;
    open_with_topic();
    (void)new_queue("gone");
    seal();
    uint64_t start = log_end();
    undefine(RJ_TOPIC, "gone");
    lose_since(start);
    assert_refused("a deleted one could return");
    assert_true(repair(RJ_TIMERS_ASK).needed);
    assert_false(repair(RJ_TIMERS_ASK).needed);
    open_store();
    crash();
    remove_checkpoints();
    open_store();
    assert_non_null(find_object(RJ_TOPIC, "t"));
}

static void a_checkpoint_that_knows_the_state_spares_the_stop(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t start = log_end();
    undefine(RJ_TOPIC, "t");
    seal();
    uint64_t end = log_end();
    rj_test_store_close(rig);
    for (uint64_t at = start; at < end; at += RJ_BLOCK_BYTES) {
        zero_block(at);
    }
    open_store();
    assert_null(find_object(RJ_TOPIC, "t"));
    assert_ever_reported("the log ends before");
}

static void a_repair_keeps_the_messages_of_a_topic_whose_name_is_lost(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t start = log_end();
    uint64_t lost = new_queue_of_four("lost");
    seal();
    uint64_t end = log_end();
    send_many(lost + 2, 3, 100);
    send_many(lost, 1, 100);
    uint64_t deleted = new_queue("deleted");
    (void)send_one(deleted, 100);
    undefine(RJ_TOPIC, "deleted");
    lose_range(start, end);
    assert_refused("a topic could vanish");
    assert_int_equal(repair(RJ_TIMERS_ASK).rescued_count, 1);
    remove_checkpoints();
    open_store();
    const struct rj_object *topic = find_object(RJ_TOPIC, "LOST_2");
    assert_int_equal(topic->is.topic.read_queues, 3);
    assert_int_equal(topic->is.topic.perm, 0);
    assert_holds(lost + 2, 0, 3);
    assert_true(new_queue("next") > deleted);
}

static void the_start_of_a_lanes_leases_and_a_rollback_are_taken_from_their_copies(void **state)
{
    (void)state;
    open_with_topic();
    struct rj_new_half first = put_half(key);
    uint64_t second = put_half(key).id;
    uint64_t rolled_back_at = log_end();
    assert_ok(decide_half(second, false));
    seal();
    crash();
    damage_log(first.position + rj_entry_span(HALF_BYTES + 16) + 50);
    zero_block(rolled_back_at);
    open_store();
    assert_int_equal(metric("ramjet_transactions_undecided"), 1);
    assert_int_equal(decide_half(second, true), RJ_ERR_NOT_FOUND);
    assert_ok(decide_half(first.id, true));
}

static void a_rollback_lost_with_its_copy_stops_the_start(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t id = put_half(key).id;
    seal();
    uint64_t start = log_end();
    assert_ok(decide_half(id, false));
    lose_since(start);
    assert_refused("rolled back");
    assert_true(repair(RJ_TIMERS_ASK).needed);
    open_store();
    assert_int_equal(count_messages(key), 0);
    assert_ok(decide_half(id, false));
}

static void a_damaged_half_is_named_and_never_delivered(void **state)
{
    (void)state;
    open_with_topic();
    struct rj_new_half half = put_half(key);
    rj_test_store_close(rig);
    damage_log(half.position + 70);
    open_store();
    assert_int_equal(decide_half(half.id, true), RJ_ERR_NOT_FOUND);
    assert_reported("damaged message of a queue of transactions");
    assert_int_equal(metric("ramjet_transactions_undecided"), 0);
}

static void a_damaged_recall_is_taken_from_its_copy(void **state)
{
    (void)state;
    open_with_topic();
    struct timer timer = set_timer(key, 60000);
    uint64_t recalled_at = log_end();
    assert_ok(recall_timer(timer));
    seal();
    crash();
    zero_block(recalled_at);
    open_store();
    rj_test_store_run_for(rig, 61000);
    assert_int_equal(metric("ramjet_timers_fired_total"), 0);
    assert_int_equal(metric("ramjet_timers_pending"), 0);
}

static void after_a_lost_recall_the_operator_chooses_the_fate_of_the_timers(void **state)
{
    (void)state;
    for (enum rj_timer_fate fate = RJ_TIMERS_KEEP; fate <= RJ_TIMERS_DROP; fate++) {
        renew_rig(fate);
        open_with_topic();
        struct timer timer = set_timer(key, 60000);
        uint64_t start = log_end();
        assert_ok(recall_timer(timer));
        lose_since(start);
        assert_refused("a recalled message could be delivered");
        assert_int_equal(try_repair(&(struct rj_repair){0}), RJ_ERR_INVALID);
        assert_refused("a recalled message could be delivered");
        assert_true(repair(fate).needed);
        open_store();
        rj_test_store_run_for(rig, 61000);
        assert_int_equal(metric("ramjet_timers_fired_total"), fate == RJ_TIMERS_KEEP);
    }
}

static void a_lost_lease_is_lent_again(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t group = define(RJ_GROUP, "g");
    send_many(key, 3, 100);
    assert_ok(lend(key, group, 0));
    seal();
    uint64_t start = log_end();
    assert_ok(lend(key, group, 1));
    assert_ok(lend(key, group, 2));
    lose_range(start, start + RJ_BLOCK_BYTES);
    open_store();
    assert_null(rj_queue_leases(queue_at(key), group));
    assert_int_equal(committed_offset(key, group), 0);
}

static void a_damaged_message_in_a_thinned_segment_is_named_without_a_checkpoint(void **state)
{
    (void)state;
    rig->settings.retention_ms = 1;
    open_with_topic();
    commit(key, define(RJ_GROUP, "g"), 0);
    (void)send_one(key, 100);
    uint64_t position = send_one(key, 100).position;
    fill_segments(key + 1, 3);
    rj_test_store_run_for(rig, 3000);
    crash();
    remove_checkpoints();
    damage_log(position + 60);
    open_store();
    assert_ever_reported("queue 0 from offset 1 to 1 are damaged");
    assert_int_equal(metric("ramjet_log_damaged_messages"), 1);
    assert_int_equal(send_one(key, 100).offset, 2);
}

static void a_damaged_message_just_after_a_trim_stops_nothing(void **state)
{
    (void)state;
    rig->settings.retention_ms = 1;
    open_with_topic();
    struct rj_receipt first = {0};
    while (first.position < SMALL_SEGMENT_BYTES) {
        first = send_one(key, SMALL_SEGMENT_BYTES / 8);
    }
    rj_test_store_run_for(rig, 3000);
    assert_false(file_exists(FIRST_SEGMENT));
    crash();
    remove_checkpoints();
    damage_log(first.position + 60);
    open_store();
    assert_int_equal(send_one(key, 100).offset, first.offset + 1);
}

static void a_repair_deletes_the_accounts_that_a_lost_entry_may_have_revoked(void **state)
{
    (void)state;
    open_with_topic();
    (void)define(RJ_ACCOUNT, "revoked");
    seal();
    uint64_t start = log_end();
    undefine(RJ_ACCOUNT, "revoked");
    seal();
    uint64_t end = log_end();
    (void)define(RJ_ACCOUNT, "later");
    lose_range(start, end);
    assert_refused("a revoked right could work again");
    assert_int_equal(repair(RJ_TIMERS_ASK).revoked_count, 1);
    remove_checkpoints();
    open_store();
    assert_null(find_object(RJ_ACCOUNT, "revoked"));
    assert_non_null(find_object(RJ_ACCOUNT, "later"));
}

/* Leaves a checkpoint, and then lets retention trim the log. `*start` and `*end` bound all
 * that the trim logs. */
static void trim_after_a_checkpoint(uint64_t *start, uint64_t *end)
{
    fill_segments(key + 1, 2);
    seal();
    restart();
    *start = log_end();
    rj_test_store_skip(rig, rig->settings.retention_ms);
    seal();
    *end = log_end();
}

static void a_damaged_restatement_leaves_a_group_its_offset_and_its_messages(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t group = define(RJ_GROUP, "g");
    send_many(key, 3, 100);
    commit(key, group, 1);
    uint64_t start = 0;
    uint64_t end = 0;
    trim_after_a_checkpoint(&start, &end);
    uint64_t restated_at = rj_queue_progress(queue_at(key), group)->logged_at;
    assert_in_range(restated_at, start, end);
    crash();
    damage_log(restated_at + RJ_ENTRY_HEADER_BYTES);
    open_store();
    (void)send_one(key + 1, 100);
    restart();
    assert_int_equal(committed_offset(key, group), 1);
    rj_test_store_run_for(rig, 3000);
    assert_holds(key, 1, 3);
}

static void the_first_offset_of_a_group_is_taken_from_its_copy(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t pulls = define(RJ_GROUP, "pulls");
    uint64_t pops = define(RJ_GROUP, "pops");
    send_many(key, 3, 100);
    uint64_t start = log_end();
    commit(key, pulls, 1);
    assert_ok(lend(key, pops, 2));
    lose_range(start, log_end());
    open_store();
    assert_int_equal(committed_offset(key, pulls), 1);
    assert_int_equal(committed_offset(key, pops), 2);
}

static enum rj_entry_kind first_kind_in_flush(uint64_t position)
{
    uint8_t header[RJ_ENTRY_HEADER_BYTES];
    char name[RJ_FILE_NAME_BYTES];
    uint64_t at = position % SMALL_SEGMENT_BYTES;
    rj_test_disk_peek(rig->disk, rj_segment_name(position - at, name), at + RJ_FLUSH_BYTES, header,
                      sizeof header);
    return rj_entry_read(header, 0).kind;
}

static void a_repair_keeps_what_a_checkpoint_knows_when_its_restatement_is_lost(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t group = define(RJ_GROUP, "g");
    (void)define(RJ_ACCOUNT, "account");
    send_many(key, 3, 100);
    commit(key, group, 1);
    uint64_t half = put_half(key + 2).id;
    uint64_t start = 0;
    uint64_t end = 0;
    trim_after_a_checkpoint(&start, &end);
    crash();
    for (uint64_t at = start; at < end - RJ_BLOCK_BYTES; at += RJ_BLOCK_BYTES) {
        if (first_kind_in_flush(at) != RJ_ENTRY_TRIM) {
            zero_block(at);
        }
    }
    assert_refused("a topic could vanish");
    assert_int_equal(repair(RJ_TIMERS_ASK).revoked_count, 1);
    open_store();
    assert_non_null(find_object(RJ_TOPIC, "t"));
    assert_null(find_object(RJ_ACCOUNT, "account"));
    assert_int_equal(committed_offset(key, group), 1);
    assert_int_equal(read_from(key, 1, 8)->count, 2);
    assert_ok(decide_half(half, true));
}

static void a_copy_is_used_though_no_flush_header_lies_between_it_and_its_original(void **state)
{
    (void)state;
    open_with_topic();
    uint64_t start = log_end();
    undefine(RJ_TOPIC, "t");
    uint64_t copied_at = log_end();
    seal();
    crash();
    zero_block(start);
    damage_log(copied_at + 20);
    open_store();
    assert_null(find_object(RJ_TOPIC, "t"));
}

static enum rj_err write_two_records(struct rj_shard *shard, void *context)
{
    (void)context;
    uint8_t memory[TEST_BATCH_BYTES];
    struct rj_slice batch = two_records(memory, 2);
    enum rj_err err = rj_shard_reserve(shard, RJ_TIER_MESSAGES, rj_entry_span(batch.len));
    if (err == RJ_OK) {
        uint64_t offset = 0;
        (void)rj_shard_write_batch(shard, rj_shard_queue(shard, key), batch, 1, &offset);
        rj_shard_finish(shard);
    }
    return err;
}

static void a_damaged_batch_costs_its_own_offsets_and_no_others(void **state)
{
    (void)state;
    for (unsigned replayed = 0; replayed < 2; replayed++) {
        renew_rig(replayed);
        open_with_topic();
        (void)send_one(key, 100);
        uint64_t position = log_end() + RJ_FLUSH_BYTES;
        assert_ok(call_on_shard(key, write_two_records, NULL));
        seal();
        replayed ? crash() : rj_test_store_close(rig);
        damage_log(position + RJ_ENTRY_HEADER_BYTES + 30);
        rj_test_capture_reports();
        open_store();
        assert_int_equal(send_one(key, 100).offset, 3);
        assert_int_equal(count_messages(key), 2);
        assert_ever_reported(replayed ? "queue 0 from offset 1 to 2 are damaged"
                                      : "batch of topic \"t\", queue 0 that ends at offset 2");
    }
}

static void a_repair_makes_no_store_where_there_is_none(void **state)
{
    (void)state;
    assert_int_equal(try_repair(&(struct rj_repair){0}), RJ_ERR_NOT_FOUND);
    assert_false(file_exists(FIRST_SEGMENT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_damaged_last_message_is_named_and_its_offset_is_not_reused),
        rig_test(no_flipped_bit_in_a_header_lets_an_offset_be_reused),
        rig_test(after_a_lost_block_only_queues_with_no_later_message_skip_offsets),
        rig_test(a_damaged_definition_or_deletion_is_taken_from_its_copy),
        rig_test(a_deletion_lost_with_its_copy_stops_the_start_until_a_repair),
        rig_test(a_checkpoint_that_knows_the_state_spares_the_stop),
        rig_test(a_repair_keeps_the_messages_of_a_topic_whose_name_is_lost),
        rig_test(the_start_of_a_lanes_leases_and_a_rollback_are_taken_from_their_copies),
        rig_test(a_rollback_lost_with_its_copy_stops_the_start),
        rig_test(a_damaged_half_is_named_and_never_delivered),
        rig_test(a_damaged_recall_is_taken_from_its_copy),
        rig_test(after_a_lost_recall_the_operator_chooses_the_fate_of_the_timers),
        rig_test(a_lost_lease_is_lent_again),
        rig_test(a_damaged_message_in_a_thinned_segment_is_named_without_a_checkpoint),
        rig_test(a_damaged_message_just_after_a_trim_stops_nothing),
        rig_test(a_repair_deletes_the_accounts_that_a_lost_entry_may_have_revoked),
        rig_test(a_damaged_restatement_leaves_a_group_its_offset_and_its_messages),
        rig_test(the_first_offset_of_a_group_is_taken_from_its_copy),
        rig_test(a_repair_keeps_what_a_checkpoint_knows_when_its_restatement_is_lost),
        rig_test(a_copy_is_used_though_no_flush_header_lies_between_it_and_its_original),
        rig_test(a_damaged_batch_costs_its_own_offsets_and_no_others),
        rig_test(a_repair_makes_no_store_where_there_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
