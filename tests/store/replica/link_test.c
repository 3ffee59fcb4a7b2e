/* What the simulation leaves out of a link, or seldom meets: memos that no member would send, and
 * each failure of memory or of a disk in turn. */
#include "store/internal.h"
#include "store/replica/convoy.h"
#include "tests/store/sweep.h"
#include "tests/support/test_pair.h"

#define BLOCK RJ_BLOCK_BYTES
#define SEGMENT RJ_MIN_SEGMENT_BYTES
#define GROUP RJ_TEST_GROUP_ID
#define NOTHING ((struct rj_slice){0})

static struct rj_test_pair *pair;
static struct rj_test_store *second_rig;
static bool rig_follows; /* A sweep fails the disk of `rig` alone. */
static uint64_t key;

static void begin(void)
{
    second_rig = rj_test_store_create(2);
    pair =
        rig_follows ? rj_test_pair_create(second_rig, rig) : rj_test_pair_create(rig, second_rig);
    assert_ok(rj_test_pair_lead(pair, 1));
}

static void end(void)
{
    rj_test_pair_destroy(pair);
    rj_test_store_destroy(second_rig);
}

static void write_log(const char *topic, unsigned sends)
{
    struct rj_test_store *own = rig;
    rig = pair->leader_rig;
    key = new_queue(topic);
    for (unsigned i = 0; i < sends; i++) {
        (void)send_one(key, SEGMENT / 8);
    }
    rj_test_store_settle(rig);
    rig = own;
}

static uint64_t leaders_end(void)
{
    return rj_store_committed(pair->leader_rig->store);
}

static int set_up(void **state)
{
    create_rig(state);
    rig_follows = false;
    begin();
    write_log("T", 1);
    return 0;
}

static int tear_down(void **state)
{
    end();
    return destroy_rig(state);
}

/* Valid until the next call. */
static struct rj_slice bytes_of(struct rj_lineage lineage)
{
    static uint8_t bytes[RJ_MAX_LINEAGE_BYTES];
    struct rj_builder out = rj_builder_over(bytes, sizeof bytes);
    rj_lineage_put(&lineage, &out);
    return rj_builder_slice(&out);
}

static struct rj_slice since(uint64_t epoch)
{
    return bytes_of((struct rj_lineage){1, {{epoch, 0}}});
}

static enum rj_err tell_relay(struct rj_memo memo, struct rj_slice body)
{
    rj_test_end_hear(&pair->leaders_end, memo, body);
    return rj_test_pair_step_relay(pair);
}

static enum rj_err greet_relay(uint64_t id, uint64_t position, uint64_t group, struct rj_slice body)
{
    assert_ok(rj_test_pair_link(pair));
    return tell_relay((struct rj_memo){RJ_MEMO_HELLO, 0, id, position, group}, body);
}

static void a_relay_refuses_what_no_follower_of_its_own_would_say(void **state)
{
    (void)state;
    assert_ok(rj_test_pair_follow(pair));
    assert_int_equal(greet_relay(1, BLOCK, GROUP, NOTHING), RJ_ERR_MALFORMED);
    assert_int_equal(greet_relay(0, BLOCK, GROUP, since(1)), RJ_ERR_MALFORMED);
    assert_int_equal(greet_relay(1, BLOCK + 1, GROUP, since(1)), RJ_ERR_MALFORMED);
    assert_int_equal(greet_relay(1, leaders_end() + BLOCK, GROUP, since(1)), RJ_ERR_MALFORMED);
    assert_int_equal(greet_relay(1, leaders_end() - BLOCK, GROUP, since(1)), RJ_ERR_MALFORMED);
    assert_int_equal(greet_relay(1, BLOCK, GROUP + 1, since(1)), RJ_ERR_DENIED);
    assert_int_equal(greet_relay(1, BLOCK, 0, since(1)), RJ_ERR_DENIED);
    assert_int_equal(greet_relay(1, BLOCK, GROUP, since(2)), RJ_ERR_NOT_LEADER);

    assert_int_equal(greet_relay(1, BLOCK, GROUP, since(1)), RJ_ERR_WAIT);
    struct rj_memo ack = {.kind = RJ_MEMO_ACK, .a = leaders_end() + BLOCK};
    assert_int_equal(tell_relay(ack, NOTHING), RJ_ERR_INVALID);
    assert_ok(rj_test_pair_link(pair));
    assert_int_equal(tell_relay(ack, NOTHING), RJ_ERR_MALFORMED);
    assert_ok(rj_test_pair_link(pair));
    ack.bytes = RJ_DECREE_PART_BYTES + 1;
    assert_int_equal(tell_relay(ack, NOTHING), RJ_ERR_TOO_LARGE);
    assert_ok(rj_test_pair_link(pair));
    rj_builder_le16(&pair->leaders_end.input, RJ_WIRE_VERSION + 1);
    assert_int_equal(tell_relay(ack, NOTHING), RJ_ERR_UNSUPPORTED);
    assert_true(rj_test_pair_catch_up(pair));
}

static void a_leader_has_only_so_many_relays(void **state)
{
    (void)state;
    assert_ok(rj_test_pair_follow(pair));
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        assert_non_null(rj_quorum_take_tap(&pair->quorum));
    }
    assert_int_equal(rj_test_pair_link(pair), RJ_ERR_FULL);
}

static enum rj_err tell_follower(struct rj_memo memo, struct rj_slice body)
{
    rj_test_end_hear(&pair->followers_end, memo, body);
    return rj_test_pair_step_follower(pair);
}

static enum rj_err open_with(struct rj_memo memo, struct rj_slice body)
{
    assert_ok(rj_test_pair_link(pair));
    return tell_follower(memo, body);
}

static enum rj_err welcome(uint64_t start, struct rj_slice lineage)
{
    return open_with((struct rj_memo){.kind = RJ_MEMO_WELCOME, .a = start}, lineage);
}

static enum rj_err tell_mirror(struct rj_memo memo, struct rj_slice body)
{
    assert_int_equal(welcome(leaders_end(), since(1)), RJ_ERR_WAIT);
    return tell_follower(memo, body);
}

static void a_mirror_refuses_what_its_leader_would_not_say(void **state)
{
    (void)state;
    static const uint8_t zeros[BLOCK];
    uint64_t at = leaders_end();
    assert_true(rj_test_pair_catch_up(pair));
    assert_int_equal(open_with((struct rj_memo){.kind = RJ_MEMO_BEAT}, NOTHING), RJ_ERR_MALFORMED);
    assert_int_equal(welcome(at, bytes_of((struct rj_lineage){0})), RJ_ERR_MALFORMED);
    assert_int_equal(welcome(at - BLOCK, since(1)), RJ_ERR_MALFORMED);
    assert_int_equal(welcome(at, since(0)), RJ_ERR_NOT_LEADER);
    assert_int_equal(welcome(BLOCK, bytes_of((struct rj_lineage){2, {{1, 0}, {2, BLOCK}}})),
                     RJ_ERR_DENIED);

    const struct rj_memo malformed[] = {
        {RJ_MEMO_WELCOME, 0, at, 0, 0},
        {RJ_MEMO_COPIED, 0, at, 0, 0},
        {RJ_MEMO_PIECE, BLOCK, at, 0, 0},
        {RJ_MEMO_FLUSHES, 0, at, 0, 0},
        {RJ_MEMO_FLUSHES, BLOCK - 1, at, 0, 0},
        {RJ_MEMO_FLUSHES, BLOCK, at + BLOCK, 0, 0},
        {RJ_MEMO_FLUSHES, SEGMENT, at, 0, 0},
        {RJ_MEMO_DECREE, 0, RJ_DECREE_KINDS, 0, 0},
        {RJ_MEMO_DECREE, 0, 0, RJ_MAX_DECREE_BYTES + 1, 0},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(malformed); i++) {
        assert_int_equal(tell_mirror(malformed[i], NOTHING), RJ_ERR_MALFORMED);
    }
    assert_int_equal(tell_mirror((struct rj_memo){.kind = RJ_MEMO_BEAT}, rj_slice_of(zeros, 9)),
                     RJ_ERR_TRUNCATED);
    assert_int_equal(
        tell_mirror((struct rj_memo){.kind = RJ_MEMO_FLUSHES, .a = at}, rj_slice_of(zeros, BLOCK)),
        RJ_ERR_DAMAGED);
    assert_true(rj_test_pair_catch_up(pair));
}

static void a_flush_that_is_damaged_on_its_way_is_not_written(void **state)
{
    (void)state;
    assert_true(rj_test_pair_catch_up(pair));
    uint64_t before = leaders_end();
    (void)send_one(key, 3 * BLOCK);
    assert_int_equal(rj_test_pair_step_relay(pair), RJ_ERR_WAIT);
    pair->followers_end.input.data[2 * BLOCK] ^= 1;
    assert_int_equal(rj_test_pair_step_follower(pair), RJ_ERR_DAMAGED);
    assert_ok(rj_test_pair_follow(pair));
    assert_int_equal(pair->following.end, before);
    assert_true(rj_test_pair_catch_up(pair));
}

static void a_follower_whose_words_are_held_up_goes_on_writing(void **state)
{
    (void)state;
    assert_true(rj_test_pair_catch_up(pair));
    (void)send_one(key, 100);
    assert_int_equal(rj_test_pair_step_relay(pair), RJ_ERR_WAIT);
    pair->leaders_end.input.len = pair->leaders_end.input.capacity;
    assert_int_equal(rj_test_pair_step_follower(pair), RJ_ERR_WAIT);
    assert_int_equal(rj_test_pair_step_follower(pair), RJ_ERR_WAIT);
    assert_true(rj_wire_is_sending(&pair->follower->wire));
    assert_int_equal(pair->following.end, leaders_end());
}

static void a_copier_refuses_what_its_leader_would_not_say(void **state)
{
    (void)state;
    struct rj_memo copy = {.kind = RJ_MEMO_COPY, .a = GROUP, .b = SEGMENT};
    assert_ok(rj_test_pair_follow(pair));
    assert_int_equal(welcome(BLOCK, since(1)), RJ_ERR_MALFORMED);
    assert_int_equal(open_with(copy, NOTHING), RJ_ERR_MALFORMED);
    assert_int_equal(open_with((struct rj_memo){RJ_MEMO_COPY, 0, GROUP, SEGMENT + 1, 0}, since(1)),
                     RJ_ERR_MALFORMED);
    const struct rj_memo malformed[] = {
        {RJ_MEMO_FLUSHES, BLOCK, 0, 0, 0},
        {RJ_MEMO_PIECE, BLOCK, 1, 0, 0},
        {RJ_MEMO_PIECE, 2 * BLOCK, SEGMENT - BLOCK, 0, 0},
        {RJ_MEMO_PIECE, 2 * RJ_PIECE_BYTES, 0, 0, 0},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(malformed); i++) {
        assert_int_equal(open_with(copy, since(1)), RJ_ERR_WAIT);
        assert_int_equal(tell_follower(malformed[i], NOTHING), RJ_ERR_MALFORMED);
    }
    assert_true(rj_test_pair_catch_up(pair));
}

static void a_follower_that_needs_a_damaged_flush_gets_a_copy(void **state)
{
    (void)state;
    assert_true(rj_test_pair_catch_up(pair));
    uint64_t id = rj_replica_id(&pair->following);
    uint64_t position = send_one(key, 100).position;
    write_log("U", 12);
    damage_log(position + RJ_ENTRY_HEADER_BYTES);
    assert_true(rj_test_pair_catch_up(pair));
    assert_ever_reported("the log is damaged in the flush");
    assert_int_not_equal(rj_replica_id(&pair->following), id);
}

static void a_member_that_has_lost_its_log_gives_up_its_id(void **state)
{
    (void)state;
    uint64_t id = rj_replica_id(&pair->leading);
    rj_test_pair_depose(pair);
    rj_test_disk_shorten(rig->disk, FIRST_SEGMENT, 0);
    assert_int_equal(rj_test_pair_lead(pair, 2), RJ_ERR_NOT_FOUND);
    assert_reported("has lost its log");
    assert_int_not_equal(rj_replica_id(&pair->leading), id);
}

static void a_member_whose_start_finds_damage_gives_up_its_id(void **state)
{
    (void)state;
    uint64_t id = rj_replica_id(&pair->leading);
    uint64_t position = send_one(key, 100).position;
    write_log("U", 2);
    damage_log(position + RJ_ENTRY_HEADER_BYTES);
    rj_test_pair_depose(pair);
    remove_checkpoints();
    assert_int_equal(rj_test_pair_lead(pair, 2), RJ_ERR_NOT_FOUND);
    assert_ever_reported("is damaged");
    assert_int_not_equal(rj_replica_id(&pair->leading), id);
}

static void a_lone_store_that_was_never_used_is_replaced_by_a_copy(void **state)
{
    (void)state;
    assert_ok(rj_test_store_open(second_rig));
    rj_test_store_close(second_rig);
    assert_ok(rj_test_pair_follow(pair));
    assert_null(pair->store);
    assert_true(rj_test_pair_catch_up(pair));
}

static void a_leader_that_is_abandoned_takes_no_more_and_blames_no_disk(void **state)
{
    (void)state;
    rj_quorum_abandon(&pair->quorum);
    assert_int_equal(try_send(key, 100), RJ_ERR_NOT_LEADER);
    assert_false(rj_store_failed(rig->store));
}

static void a_flush_that_is_longer_than_a_convoy_is_sent_from_the_disk(void **state)
{
    (void)state;
    assert_true(rj_test_pair_catch_up(pair));
    uint64_t id = rj_replica_id(&pair->following);
    (void)send_one(key, rj_convoy_bytes(&rig->store->commons.log) - RJ_FLUSH_BYTES);
    write_log("U", 12);
    assert_true(rj_test_pair_catch_up(pair));
    assert_int_equal(rj_replica_id(&pair->following), id);
}

static void a_follower_keeps_what_its_leaders_groups_wait_for(void **state)
{
    (void)state;
    commit(key, define(RJ_GROUP, "g"), 0);
    write_log("U", 24);
    assert_true(rj_test_pair_catch_up(pair));
    rig->store->commons.settings.retention_ms = 1;
    for (unsigned second = 0; second < 10; second++) {
        rj_test_store_run_for(rig, 1000);
    }
    assert_true(rj_test_pair_catch_up(pair));
    assert_true(rig->store->retention.trimmed > 0);
    assert_int_equal(pair->store->retention.trimmed, rig->store->retention.trimmed);
    assert_int_equal(pair->store->retention.holds.count, 1);
}

static void a_change_to_the_catalog_that_cannot_be_applied_stops_the_store(void **state)
{
    (void)state;
    assert_ok(rj_hearsay_tell(&rig->store->commons, &(struct rj_entry){.kind = RJ_ENTRY_OBJECT}));
    rj_test_store_settle(rig);
    assert_reported("cannot apply a change to the catalog");
    assert_true(rj_store_failed(rig->store));
}

static void with_an_empty_follower(void)
{
    begin();
    rj_store_retune(pair->leader_rig->store,
                    &(struct rj_store_settings){
                        .checkpoint_bytes = SEGMENT, .retention_ms = 1, .max_topics = 10});
    write_log("T", 8);
    rj_test_store_run_for(pair->leader_rig, 2000);
}

static void with_a_follower_behind(void)
{
    with_an_empty_follower();
    assert_true(rj_test_pair_catch_up(pair));
    pair->leader_rig->store->commons.settings.retention_ms = RJ_TEST_MS_PER_HOUR;
    write_log("U", 12);
}

/* The follower has a flush that was never committed, and that the next leader lacks. */
static void with_a_follower_ahead(void)
{
    static struct rj_test_send unanswered;
    begin();
    write_log("T", 1);
    assert_true(rj_test_pair_catch_up(pair));
    uint64_t fork = leaders_end();
    rj_quorum_count(&pair->quorum, &(struct rj_ids){0}, false);
    unanswered = rj_test_send(key, 1, 100);
    rj_test_store_start(pair->leader_rig, 0, &unanswered.job);
    rj_test_store_settle(pair->leader_rig);
    assert_true(rj_test_pair_catch_up(pair));
    assert_int_equal(pair->following.end, fork + BLOCK);
    rj_test_pair_depose(pair);
    rj_test_disk_zero(pair->leader_rig->disk, FIRST_SEGMENT, fork, BLOCK);
}

static void catch_up(void)
{
    assert_true(pair->leader_rig->store != NULL || rj_test_pair_lead(pair, 2) == RJ_OK ||
                rj_test_pair_lead(pair, 3) == RJ_OK);
    assert_true(rj_test_pair_catch_up(pair));
}

static void the_follower_has_the_log(void)
{
    rj_test_disk_power_cut(pair->follower_rig->disk);
    assert_int_equal(rj_test_pair_follow(pair), RJ_ERR_IO);
    rj_test_disk_restart(pair->follower_rig->disk);
    assert_ok(rj_test_pair_follow(pair));
    assert_non_null(pair->store);
    assert_int_equal(pair->following.end, leaders_end());
    assert_int_equal(pair->store->damage.ranges, 0);
    end();
}

static void one_failure_on_either_side_only_delays_a_follower(void **state)
{
    (void)state;
    static void (*const preparations[])(void) = {with_an_empty_follower, with_a_follower_behind,
                                                 with_a_follower_ahead};
    for (size_t i = 0; i < 2 * RJ_COUNT_OF(preparations); i++) {
        rig_follows = i % 2 == 1;
        assert_true(sweep((struct story){preparations[i / 2], catch_up, the_follower_has_the_log}) >
                    10);
    }
}

#define pair_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(a_relay_refuses_what_no_follower_of_its_own_would_say),
        pair_test(a_leader_has_only_so_many_relays),
        pair_test(a_mirror_refuses_what_its_leader_would_not_say),
        pair_test(a_flush_that_is_damaged_on_its_way_is_not_written),
        pair_test(a_follower_whose_words_are_held_up_goes_on_writing),
        pair_test(a_copier_refuses_what_its_leader_would_not_say),
        pair_test(a_follower_that_needs_a_damaged_flush_gets_a_copy),
        pair_test(a_member_that_has_lost_its_log_gives_up_its_id),
        pair_test(a_member_whose_start_finds_damage_gives_up_its_id),
        pair_test(a_lone_store_that_was_never_used_is_replaced_by_a_copy),
        pair_test(a_leader_that_is_abandoned_takes_no_more_and_blames_no_disk),
        pair_test(a_flush_that_is_longer_than_a_convoy_is_sent_from_the_disk),
        pair_test(a_follower_keeps_what_its_leaders_groups_wait_for),
        pair_test(a_change_to_the_catalog_that_cannot_be_applied_stops_the_store),
        rig_test(one_failure_on_either_side_only_delays_a_follower),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
