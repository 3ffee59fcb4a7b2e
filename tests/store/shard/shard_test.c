#include "store/shard/shard.h"

#include "store/shard/internal.h"
#include "tests/store/support.h"

static void the_last_commit_wins_even_when_it_is_lower(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    uint64_t first = define(RJ_GROUP, "first");
    uint64_t second = define(RJ_GROUP, "second");
    send_many(key, 10, 10);
    assert_int_equal(committed_offset(key, first), RJ_NEVER);
    commit(key, second, 9);
    commit(key, first, 7);
    commit(key, first, 2);
    crash_and_open();
    assert_int_equal(committed_offset(key, first), 2);
    assert_int_equal(committed_offset(key, second), 9);
}

static void an_offset_that_has_not_moved_is_not_logged_again(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    uint64_t group = define(RJ_GROUP, "g");
    commit(key, group, 0);
    uint64_t position = metric("ramjet_log_durable_position");
    commit(key, group, 0);
    assert_int_equal(metric("ramjet_log_durable_position"), position);
}

static void going_back_to_the_committed_offset_overrides_a_commit_in_flight(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    uint64_t group = define(RJ_GROUP, "g");
    commit(key, group, 5);
    struct rj_test_commit commits[] = {rj_test_commit(key, group, 7), rj_test_commit(key, group, 5),
                                       rj_test_commit(key, group, 5)};
    rj_test_disk_stall(rig->disk, true);
    for (size_t i = 0; i < RJ_COUNT_OF(commits); i++) {
        assert_int_equal(run_for_queue(key, &commits[i].job), RJ_ERR_WAIT);
    }
    rj_test_disk_stall(rig->disk, false);
    assert_ok(rj_test_store_await(rig, &commits[2].job));
    crash_and_open();
    assert_int_equal(committed_offset(key, group), 5);
}

static void only_a_watched_queue_is_said_to_have_grown_and_once(void **state)
{
    (void)state;
    rig->settings.shard_count = 1;
    open_store();
    uint64_t key = new_queue("t");
    struct rj_shard *shard = rj_store_shard(rig->store, 0);
    rj_shard_queue(shard, key)->watchers = shard;
    send_many(key, 3, 10);
    send_many(key + 1, 3, 10);
    assert_ptr_equal(rj_shard_take_grown(shard), queue_at(key));
    assert_null(rj_shard_take_grown(shard));
}

static void a_selection_keeps_to_its_count_and_bytes_but_takes_at_least_one(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 5 * RJ_MIB);
    send_many(key, 6, RJ_MIB);
    assert_int_equal(read_from(key, 0, 32)->count, 1);
    assert_int_equal(read_from(key, 1, 32)->count, 4);
    assert_int_equal(read_from(key, 1, 2)->offset, 3);
    assert_int_equal(read_from(key, 7, 32)->count, 0);
}

static enum rj_pick pick_rare(void *context, uint32_t tag)
{
    (void)context;
    return tag == 30000 ? RJ_PICK_TAKE : tag == 30010 ? RJ_PICK_STOP : RJ_PICK_SKIP;
}

static void a_filter_examines_a_bounded_number_and_stops_where_told(void **state)
{
    (void)state;
    static struct rj_test_read read;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 40000, 10);
    for (uint64_t offset = 0, pass = 0; pass < 2; pass++, offset = read.selection.offset) {
        rj_test_read_init(&read, key, offset, 32);
        read.selection.pick = pick_rare;
        assert_ok(run_for_queue(key, &read.job));
        assert_int_equal(read.selection.count, pass);
    }
    assert_int_equal(read.selection.items[0].tag, 30000);
    assert_int_equal(read.selection.offset, 30010);
}

/* Enough of them that applying looks ahead. */
static void queues_that_want_one_shortcut_keep_their_own_messages(void **state)
{
    (void)state;
    enum {
        PAIRS = 80
    };
    rig->settings.shard_count = 1;
    open_store();
    struct rj_shard *shard = rj_store_shard(rig->store, 0);
    uint64_t key = new_queue("t");
    uint64_t rival = new_queue("rival");
    while (rj_shortcut_slot(shard->shortcuts, rival) != rj_shortcut_slot(shard->shortcuts, key)) {
        assert_true(rj_key_number(++rival) < RJ_MAX_QUEUES - PAIRS);
    }
    for (uint64_t i = 0; i < PAIRS; i++) {
        send_many(key + i, 2, 10);
        send_many(rival + i, 40, 10);
        send_many(key + i, 1, 10);
    }
    for (uint64_t i = 0; i < PAIRS; i++) {
        assert_holds(key + i, 0, 3);
        assert_holds(rival + i, 0, 40);
    }
    undefine(RJ_TOPIC, "t");
    assert_ok(rj_shard_release_queue(shard, rj_shard_find_queue(shard, key)));
    assert_null(rj_shard_find_queue(shard, key));
    assert_holds(rival, 0, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_last_commit_wins_even_when_it_is_lower),
        rig_test(an_offset_that_has_not_moved_is_not_logged_again),
        rig_test(going_back_to_the_committed_offset_overrides_a_commit_in_flight),
        rig_test(only_a_watched_queue_is_said_to_have_grown_and_once),
        rig_test(a_selection_keeps_to_its_count_and_bytes_but_takes_at_least_one),
        rig_test(a_filter_examines_a_bounded_number_and_stops_where_told),
        rig_test(queues_that_want_one_shortcut_keep_their_own_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
