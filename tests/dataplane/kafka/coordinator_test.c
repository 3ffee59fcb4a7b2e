/* Groups and their offsets, over the wire. */
#include <stdio.h>

#include "dataplane/census/census.h"
#include "dataplane/kafka/groups/groups.h"
#include "tests/dataplane/kafka/support.h"
#include "tests/support/test_kafka_asks.h"

#define NO_METADATA rj_slice_of(NULL, 0)
#define assert_text(slice, text) assert_true(rj_slice_equal(slice, rj_slice_of_text(text)))

static struct rj_test_member member_of(const char *group)
{
    return (struct rj_test_member){client, group, .generation = -1};
}

static struct rj_test_member lone_member_of(const char *group, const char *instance)
{
    struct rj_test_member member = {client, group, .instance = instance};
    assert_int_equal(rj_test_join(&member), RJ_KAFKA_OK);
    rj_test_post_sync(&member, &member, 1);
    assert_int_equal(rj_test_await_sync(&member), RJ_KAFKA_OK);
    return member;
}

static void assert_offset(const char *group, int32_t index, int64_t offset, const char *metadata)
{
    struct rj_test_member asker = member_of(group);
    struct rj_kafka_partition_offset found;
    assert_int_equal(rj_test_fetch_offset(&asker, TOPIC, index, &found), RJ_KAFKA_OK);
    assert_int_equal(found.offset, offset);
    assert_text(found.metadata, metadata);
}

static void assert_state(const char *group, const char *state, int32_t members)
{
    struct rj_test_member asker = member_of(group);
    struct rj_kafka_described_group described;
    assert_int_equal(rj_test_describe_group(&asker, &described), RJ_KAFKA_OK);
    assert_text(described.state, state);
    assert_int_equal(described.members.count, members);
}

/* The second member joins, and waits for the first to join again and to assign. */
static void add_second(struct rj_test_member pair[2])
{
    rj_test_post_join(&pair[1]);
    rj_test_broker_settle(broker);
    if (rj_test_kafka_version >= 4) {
        struct rj_kafka_join_response invitation;
        assert_true(RJ_TEST_KAFKA_AWAIT(pair[1].client, join_response, &invitation));
        assert_int_equal(invitation.error, RJ_KAFKA_MEMBER_ID_REQUIRED);
        (void)snprintf(pair[1].id, sizeof pair[1].id, "%.*s", RJ_SLICE_ARGS(invitation.member));
        rj_test_post_join(&pair[1]);
        rj_test_broker_settle(broker);
    }
    assert_false(rj_test_kafka_has_response(pair[1].client));
    assert_int_equal(rj_test_heartbeat(&pair[0]), RJ_KAFKA_REBALANCE_IN_PROGRESS);
    assert_int_equal(rj_test_join(&pair[0]), RJ_KAFKA_OK);
    assert_int_equal(pair[0].joined.members.count, 2);
    assert_int_equal(rj_test_await_join(&pair[1]), RJ_KAFKA_OK);
    assert_int_equal(pair[1].joined.members.count, 0);
    assert_text(pair[1].joined.leader, pair[0].id);
    rj_test_post_sync(&pair[1], NULL, 0);
    rj_test_broker_settle(broker);
    assert_false(rj_test_kafka_has_response(pair[1].client));
    rj_test_post_sync(&pair[0], pair, 2);
    assert_int_equal(rj_test_await_sync(&pair[0]), RJ_KAFKA_OK);
    assert_int_equal(rj_test_await_sync(&pair[1]), RJ_KAFKA_OK);
}

static void a_group_lives_and_ends_in_every_version(void **state)
{
    start(state);
    struct rj_test_kafka *other = rj_test_kafka_connect(broker);
    for (rj_test_kafka_version = 0; rj_test_kafka_version <= 9; rj_test_kafka_version++) {
        assert_int_equal(rj_test_find_coordinator(client, 0), 1);
        struct rj_test_member pair[2] = {lone_member_of("g", NULL), {other, .group = "g"}};
        add_second(pair);
        assert_state("g", "Stable", 2);
        assert_int_equal(rj_test_list_groups(client, "STABLE", "g"), 1);
        assert_offset("g", 3, -1, "");
        assert_int_equal(rj_test_commit_offsets(&pair[1], TOPIC, 4, 10, RJ_LITERAL("note")),
                         RJ_KAFKA_OK);
        assert_offset("g", 3, 13, "note");
        assert_int_equal(rj_test_delete_offset(&pair[0], TOPIC, 3),
                         RJ_KAFKA_GROUP_SUBSCRIBED_TO_TOPIC);
        assert_int_equal(rj_test_delete_group(&pair[0]), RJ_KAFKA_NON_EMPTY_GROUP);
        assert_int_equal(rj_test_leave(&pair[0]), RJ_KAFKA_OK);
        assert_int_equal(rj_test_leave(&pair[0]), RJ_KAFKA_UNKNOWN_MEMBER_ID);
        assert_int_equal(rj_test_heartbeat(&pair[1]), RJ_KAFKA_REBALANCE_IN_PROGRESS);
        rj_test_broker_run_for(broker, 10100);
        assert_state("g", "Empty", 0);
        assert_int_equal(rj_test_delete_group(&pair[0]), RJ_KAFKA_OK);
        assert_int_equal(rj_test_delete_group(&pair[0]), RJ_KAFKA_GROUP_ID_NOT_FOUND);
        assert_state("g", "Dead", 0);
    }
    rj_test_kafka_version = RJ_TEST_NEWEST;
    assert_int_equal(rj_test_find_coordinator(client, 1),
                     -RJ_KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    rj_test_kafka_destroy(other);
}

static void a_static_leader_that_restarts_does_not_assign_again(void **state)
{
    start(state);
    struct rj_test_member member = lone_member_of("g", "one");
    for (rj_test_kafka_version = 5; rj_test_kafka_version <= 9; rj_test_kafka_version++) {
        struct rj_test_member old = member;
        member.id[0] = '\0';
        assert_int_equal(rj_test_join(&member), RJ_KAFKA_OK);
        assert_int_equal(member.generation, 1);
        assert_true(rj_slice_equal(member.joined.leader, member.joined.member) ==
                    member.joined.skips_assignment);
        rj_test_post_sync(&member, NULL, 0);
        assert_int_equal(rj_test_await_sync(&member), RJ_KAFKA_OK);
        assert_int_equal(rj_test_heartbeat(&old), RJ_KAFKA_FENCED_INSTANCE_ID);
    }
    rj_test_kafka_version = RJ_TEST_NEWEST;
}

static void offsets_outlive_a_crash_and_members_do_not(void **state)
{
    start(state);
    struct rj_test_member stale = lone_member_of("g", NULL);
    struct rj_test_member outsider = member_of("g");
    assert_int_equal(rj_test_commit_offsets(&outsider, TOPIC, 4, 1, NO_METADATA),
                     RJ_KAFKA_UNKNOWN_MEMBER_ID);
    assert_int_equal(rj_test_commit_offsets(&stale, TOPIC, 4, 7, RJ_LITERAL("kept")), RJ_KAFKA_OK);
    rj_test_disk_power_cut(broker->disk);
    reopen();
    stale.client = client;
    assert_int_equal(rj_test_commit_offsets(&stale, TOPIC, 4, 0, NO_METADATA),
                     RJ_KAFKA_UNKNOWN_MEMBER_ID);
    assert_int_equal(lone_member_of("g", NULL).generation, stale.generation);
    assert_int_equal(rj_test_commit_offsets(&stale, TOPIC, 4, 0, NO_METADATA),
                     RJ_KAFKA_UNKNOWN_MEMBER_ID);
    for (int32_t i = 0; i < 4; i++) {
        assert_offset("g", i, 7 + i, "kept");
    }
}

static void assert_survivors(void)
{
    assert_offset("g", 0, 2, "");
    assert_offset("g", 1, -1, "");
    assert_offset("g", 2, 3, "first");
}

static void notes_and_deletions_outlive_checkpoints_and_their_segments(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.retention_ms = 60000;
    start(state);
    struct rj_test_member tool = member_of("g");
    assert_int_equal(produce(BATCH(2)), 0);
    assert_int_equal(produce(BATCH(2)), 2);
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 4, 1, RJ_LITERAL("first")), RJ_KAFKA_OK);
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, 2, NO_METADATA), RJ_KAFKA_OK);
    assert_int_equal(rj_test_delete_offset(&tool, TOPIC, 1), RJ_KAFKA_OK);
    assert_survivors();
    rj_test_disk_power_cut(broker->disk);
    reopen();
    assert_survivors();
    reopen();
    assert_survivors();

    bury();
    rj_test_broker_run_for(broker, 70000);
    assert_int_equal(offset_at(-2).offset, 2); /* The group holds what it has yet to read. */
    rj_test_broker_close(broker);
    struct rj_disk *disk = rj_test_disk_interface(broker->disk);
    assert_int_equal(disk->remove(disk, "checkpoint"), RJ_OK);
    (void)!disk->remove(disk, "checkpoint.old");
    rj_test_broker_start(broker);
    connect_client();
    assert_survivors();

    RJ_KAFKA_PUT(rj_test_kafka_ask(client, RJ_KAFKA_OFFSET_FETCH), offset_fetch_request,
                 RJ_LITERAL("g"), .topics.count = RJ_KAFKA_NULL);
    struct rj_kafka_offset_fetch_response all;
    struct rj_kafka_topic_offsets topic;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, offset_fetch_response, &all));
    assert_int_equal(all.topics.count, 1);
    assert_true(RJ_KAFKA_NEXT(&all.topics, topic_offsets, &topic));
    assert_int_equal(topic.partitions.count, 3);
}

static void a_bad_commit_is_refused_by_partition(void **state)
{
    start(state);
    struct rj_test_member tool = member_of("g");
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, 5, body_of(4096)), RJ_KAFKA_OK);
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, 6, body_of(4097)),
                     RJ_KAFKA_OFFSET_METADATA_TOO_LARGE);
    assert_int_equal(rj_test_commit_offsets(&tool, "Missing", 1, 1, NO_METADATA),
                     RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 5, 1, NO_METADATA),
                     RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    assert_offset("g", 3, 4, "");
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, -1, NO_METADATA), RJ_KAFKA_OK);
    assert_offset("g", 0, -1, "");
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 16385, 1, NO_METADATA), RJ_TEST_CLOSED);
}

static void any_id_is_a_group_of_its_own_that_the_other_tools_can_see(void **state)
{
    static char longest[2][INT16_MAX + 1];
    memset(longest[0], 'x', INT16_MAX);
    memset(longest[1], 'x', INT16_MAX - 1);
    const char *const ids[] = {GROUP, "a b\n\"/é", "a%20b\n\"/é", "", longest[0], longest[1]};
    start(state);
    for (size_t i = 0; i < RJ_COUNT_OF(ids); i++) {
        struct rj_test_member tool = member_of(ids[i]);
        assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, (int64_t)i, NO_METADATA),
                         RJ_KAFKA_OK);
    }
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 9)), SUCCESS);
    reopen();
    for (size_t i = 0; i < RJ_COUNT_OF(ids); i++) {
        assert_offset(ids[i], 0, (int64_t)i, "");
        assert_int_equal(rj_test_list_groups(client, "Empty", ids[i]), 1);
    }
    assert_int_equal(rj_test_list_groups(client, NULL, NULL), RJ_COUNT_OF(ids));
    struct rj_test_member member = lone_member_of(GROUP, NULL);
    const struct rj_command *reply = rj_test_ask(
        peer,
        rj_test_with((struct rj_test_request){.code = RJ_REQUEST_GET_CONSUMER_CONNECTION_LIST},
                     "consumerGroup=kafka." GROUP));
    struct rj_slice body = rj_command_body(reply);
    assert_non_null(memmem(body.data, body.len, member.id, strlen(member.id)));
}

static void a_group_that_never_commits_is_forgotten(void **state)
{
    start(state);
    struct rj_test_member reader = lone_member_of("reader", NULL);
    assert_int_equal(rj_test_commit_offsets(&reader, TOPIC, 1, 0, NO_METADATA), RJ_KAFKA_OK);
    (void)lone_member_of("looker", NULL);
    reopen();
    assert_int_equal(rj_test_list_groups(client, NULL, NULL), 2);
    rj_test_broker_run_for(broker, 602000);
    connect_client();
    assert_state("looker", "Dead", 0);
    assert_state("reader", "Empty", 0);
}

static void more_such_groups_than_one_turn_takes_are_all_forgotten(void **state)
{
    enum {
        GROUPS = 200
    };
    start(state);
    for (unsigned i = 0; i < GROUPS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "looker%u", i);
        (void)lone_member_of(name, NULL);
    }
    reopen();
    rj_test_broker_run_for(broker, 590000);
    connect_client();
    assert_int_equal(rj_test_list_groups(client, NULL, NULL), GROUPS);
    rj_test_broker_run_for(broker, 20000);
    assert_int_equal(rj_test_list_groups(client, NULL, NULL), 0);
}

static unsigned count_with_members(unsigned groups)
{
    unsigned count = 0;
    for (unsigned i = 0; i < groups; i++) {
        char name[24];
        (void)snprintf(name, sizeof name, "kafka.silent%u", i);
        count += rj_kafka_roll_of(&broker->dataplane->plant, rj_slice_of_text(name)) != NULL;
    }
    return count;
}

static void sessions_that_lapse_together_end_over_several_turns(void **state)
{
    enum {
        GROUPS = 3 * RJ_KAFKA_TICKS_PER_TURN + 1
    };
    start(state);
    for (unsigned i = 0; i < GROUPS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "silent%u", i);
        (void)lone_member_of(name, NULL);
    }
    unsigned left = count_with_members(GROUPS);
    assert_int_equal(left, GROUPS);
    rj_test_broker_skip(broker, 60000);
    while (rj_test_broker_step(broker)) {
        unsigned before = left;
        left = count_with_members(GROUPS);
        assert_in_range(before - left, 0, RJ_KAFKA_TICKS_PER_TURN);
    }
    assert_int_equal(left, 0);
}

static void a_parked_join_ends_with_its_connection_or_the_broker(void **state)
{
    start(state);
    rj_test_kafka_version = 2;
    (void)lone_member_of("g", NULL);
    struct rj_test_member late[2] = {{rj_test_kafka_connect(broker), .group = "g"},
                                     {rj_test_kafka_connect(broker), .group = "g"}};
    rj_test_post_join(&late[0]);
    rj_test_post_join(&late[1]);
    rj_test_broker_settle(broker);
    rj_test_client_break(late[0].client->peer->client);
    rj_test_broker_run_for(broker, 100);
    assert_state("g", "PreparingRebalance", 2);
    rj_test_broker_stop(broker);
    assert_int_equal(rj_test_await_join(&late[1]), RJ_KAFKA_COORDINATOR_NOT_AVAILABLE);
    rj_test_kafka_destroy(late[0].client);
    rj_test_kafka_destroy(late[1].client);
    rj_test_kafka_version = RJ_TEST_NEWEST;
    reopen();
}

static void a_group_that_gains_a_member_while_its_deletion_waits_is_kept(void **state)
{
    enum {
        GROUPS = RJ_MAX_PENDING_OBJECTS
    }; /* More than are deleted at once. */
    char ids[GROUPS][8];
    start(state);
    for (int i = 0; i < GROUPS; i++) {
        (void)snprintf(ids[i], sizeof ids[i], "g%d", i);
        struct rj_test_member tool = member_of(ids[i]);
        assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, 7, NO_METADATA), RJ_KAFKA_OK);
    }
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_DELETE_GROUPS);
    RJ_KAFKA_PUT(writer, delete_groups_request, .groups.count = GROUPS);
    for (int i = 0; i < GROUPS; i++) {
        RJ_KAFKA_PUT(writer, string, rj_slice_of_text(ids[i]));
    }
    rj_test_kafka_send(client);
    /* The slow lane finds them all empty, and the join comes before the coordinator goes on. */
    struct rj_test_thread *coordinator = &broker->cores[1];
    broker->slow_lane.paused = true;
    rj_test_broker_settle(broker);
    coordinator->paused = true;
    broker->slow_lane.paused = false;
    rj_test_broker_settle(broker);
    struct rj_test_member late = {rj_test_kafka_connect(broker), .group = ids[GROUPS - 1]};
    rj_test_kafka_version = 2;
    rj_test_post_join(&late);
    rj_test_kafka_version = RJ_TEST_NEWEST;
    rj_test_broker_settle(broker);
    coordinator->paused = false;

    struct rj_kafka_delete_groups_response response;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, delete_groups_response, &response));
    for (int i = 0; i < GROUPS; i++) {
        struct rj_kafka_deleted_group one;
        assert_true(RJ_KAFKA_NEXT(&response.groups, deleted_group, &one));
        assert_int_equal(one.error, i == GROUPS - 1 ? RJ_KAFKA_NON_EMPTY_GROUP : RJ_KAFKA_OK);
    }
    assert_offset(late.group, 0, 7, "");
    rj_test_kafka_destroy(late.client);
}

static void a_group_that_is_deleted_between_invitation_and_join_is_stored_anew(void **state)
{
    start(state);
    struct rj_test_member member = member_of("g");
    struct rj_kafka_join_response invitation;
    rj_test_post_join(&member);
    assert_true(RJ_TEST_KAFKA_AWAIT(client, join_response, &invitation));
    (void)snprintf(member.id, sizeof member.id, "%.*s", RJ_SLICE_ARGS(invitation.member));
    assert_int_equal(rj_test_delete_group(&member), RJ_KAFKA_OK);
    assert_int_equal(rj_test_join(&member), RJ_KAFKA_OK);
    assert_int_equal(rj_test_list_groups(client, NULL, "g"), 1);
}

/* Of partition 0. Gives the bytes. */
static uint64_t fetch_from(struct rj_test_kafka *consumer, int64_t offset)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(consumer, RJ_KAFKA_FETCH);
    RJ_KAFKA_PUT(writer, fetch_request, .max_bytes = INT32_MAX, .topics.count = 1);
    RJ_KAFKA_PUT(writer, fetch_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, fetch_partition, .offset = offset, .max_bytes = INT32_MAX);
    struct rj_kafka_fetch_response response;
    struct rj_kafka_fetched_topic topic;
    struct rj_kafka_fetched_partition partition;
    assert_true(RJ_TEST_KAFKA_AWAIT(consumer, fetch_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &partition));
    return partition.records.len;
}

/* What all groups have had of all topics, by a census. */
static void assert_out(uint64_t messages, uint64_t bytes)
{
    struct rj_errand *errand = rj_census_start(&broker->dataplane->plant);
    rj_test_broker_settle(broker);
    struct rj_census *census = rj_census_finish(errand);
    for (size_t i = 0; i < census->topics.count; i++) {
        for (size_t j = 0; j < census->topics.items[i].readers.count; j++) {
            messages -= census->topics.items[i].readers.items[j].out.messages;
            bytes -= census->topics.items[i].readers.items[j].out.bytes;
        }
    }
    rj_census_destroy(census);
    assert_int_equal(messages, 0);
    assert_int_equal(bytes, 0);
}

static void what_members_commit_counts_as_what_their_group_has_had(void **state)
{
    start(state);
    struct rj_test_member member = lone_member_of("g", NULL);
    assert_int_equal(produce(BATCH(10)), 0);
    uint64_t bytes_each = fetch_from(client, 0) / 10;
    assert_int_equal(rj_test_commit_offsets(&member, TOPIC, 1, 4, NO_METADATA), RJ_KAFKA_OK);
    assert_out(4, 4 * bytes_each);
    assert_int_equal(rj_test_commit_offsets(&member, TOPIC, 1, 10, NO_METADATA), RJ_KAFKA_OK);
    assert_out(10, 10 * bytes_each);

    /* Neither a tool nor a group that starts at the end has had anything. */
    struct rj_test_member tool = member_of("moved");
    assert_int_equal(rj_test_commit_offsets(&tool, TOPIC, 1, 10, NO_METADATA), RJ_KAFKA_OK);
    struct rj_test_member late = lone_member_of("late", NULL);
    struct rj_test_kafka *other = rj_test_kafka_connect(broker);
    assert_int_equal(fetch_from(other, 10), 0);
    assert_int_equal(rj_test_commit_offsets(&late, TOPIC, 1, 10, NO_METADATA), RJ_KAFKA_OK);
    assert_out(10, 10 * bytes_each);
    rj_test_kafka_destroy(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(a_group_lives_and_ends_in_every_version),
        ON_PLAN(a_static_leader_that_restarts_does_not_assign_again, "id id w"),
        ON_EACH_PLAN(offsets_outlive_a_crash_and_members_do_not),
        ON_PLAN(notes_and_deletions_outlive_checkpoints_and_their_segments, "id id w"),
        ON_PLAN(a_bad_commit_is_refused_by_partition, "i i d d dw"),
        ON_PLAN(any_id_is_a_group_of_its_own_that_the_other_tools_can_see, "idw"),
        ON_PLAN(a_group_that_never_commits_is_forgotten, "idw"),
        ON_PLAN(more_such_groups_than_one_turn_takes_are_all_forgotten, "idw"),
        ON_PLAN(sessions_that_lapse_together_end_over_several_turns, "idw"),
        ON_EACH_PLAN(a_parked_join_ends_with_its_connection_or_the_broker),
        ON_PLAN(a_group_that_gains_a_member_while_its_deletion_waits_is_kept, "i d w"),
        ON_PLAN(a_group_that_is_deleted_between_invitation_and_join_is_stored_anew, "idw"),
        ON_PLAN(what_members_commit_counts_as_what_their_group_has_had, "id id w"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
