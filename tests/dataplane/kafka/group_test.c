/* The state machine of a group, on a pretend clock. */
#include "dataplane/kafka/groups/group.h"

#include <stdio.h>

#include "codec/base/random.h"
#include "tests/support/test.h"

#define BUDGET RJ_MIB
#define SESSION_MS 10000
#define REBALANCE_MS 30000
#define DELAY_MS 3000

enum {
    CLIENTS = 6
};

struct client {
    char id[24];
    const char *instance;
    const char *protocols; /* A letter for each. */
    size_t metadata_bytes;
    int32_t generation;
    bool invites;
    enum {
        OUTSIDE,
        JOINING,
        SYNCING,
        WORKING
    } stage;
};

static struct rj_kafka_group_terms terms;
static struct rj_kafka_group group;
static struct client clients[CLIENTS];
static struct client *const a = &clients[0];
static struct client *const b = &clients[1];
static struct client *const c = &clients[2];
static uint64_t now_ns;
static unsigned ids_made;
static uint8_t memory[2 * RJ_MIB];

static int set_up(void **state)
{
    (void)state;
    terms = (struct rj_kafka_group_terms){DELAY_MS * RJ_NS_PER_MS, BUDGET};
    group = (struct rj_kafka_group){.terms = &terms};
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){.protocols = "r"};
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rj_kafka_group_fini(&group);
    return terms.spare_bytes != BUDGET;
}

/* It ticks only when the group has asked for that. */
static void pass(uint64_t ms)
{
    uint64_t end_ns = now_ns + ms * RJ_NS_PER_MS;
    while (group.due_ns <= end_ns) {
        now_ns = rj_max(now_ns, group.due_ns);
        rj_kafka_group_tick(&group, now_ns);
        assert_true(group.due_ns > now_ns);
    }
    now_ns = end_ns;
}

static struct rj_kafka_identity who(const struct client *client)
{
    return (struct rj_kafka_identity){rj_slice_of_text(client->id),
                                      client->instance != NULL ? rj_slice_of_text(client->instance)
                                                               : rj_slice_of(NULL, 0)};
}

static void put_pair(struct rj_builder *out, struct rj_slice name, struct rj_slice bytes)
{
    rj_builder_be16(out, (uint16_t)name.len);
    rj_builder_put(out, name);
    rj_builder_be32(out, (uint32_t)bytes.len);
    rj_builder_put(out, bytes);
}

static enum rj_kafka_error join_for(struct client *client, int32_t session_ms)
{
    static const uint8_t zeros[RJ_MIB];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    for (const char *letter = client->protocols; *letter != '\0'; letter++) {
        put_pair(&out, rj_slice_of(letter, 1), rj_slice_of(zeros, client->metadata_bytes));
    }
    char id[sizeof client->id];
    (void)snprintf(id, sizeof id, "m%u", ids_made++);
    struct rj_kafka_join_request request = {
        .session_ms = session_ms,
        .rebalance_ms = REBALANCE_MS,
        .member = who(client).member,
        .instance = who(client).instance,
        .protocol_type = RJ_LITERAL("consumer"),
        .protocols = {(int32_t)strlen(client->protocols), .rest = rj_builder_slice(&out)},
    };
    struct rj_kafka_applicant applicant = {&request, rj_slice_of_text(id),
                                           .needs_invitation = client->invites};
    enum rj_kafka_error error = rj_kafka_group_join(&group, &applicant, now_ns);
    if (client->id[0] == '\0' && (error <= RJ_KAFKA_OK || error == RJ_KAFKA_MEMBER_ID_REQUIRED)) {
        memcpy(client->id, id, sizeof id);
    }
    return error;
}

static enum rj_kafka_error join(struct client *client)
{
    return join_for(client, SESSION_MS);
}

static enum rj_kafka_error await_round(struct client *client)
{
    enum rj_kafka_error error = rj_kafka_group_await_round(&group, who(client), now_ns);
    client->generation = error == RJ_KAFKA_OK ? group.generation : client->generation;
    return error;
}

/* Each member is assigned the generation. Only the leader's request counts. */
static enum rj_kafka_error sync_up(const struct client *client)
{
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    for (size_t i = 0; i < group.members.count; i++) {
        put_pair(&out, group.members.items[i]->id,
                 rj_slice_of(&client->generation, sizeof client->generation));
    }
    struct rj_kafka_sync_request request = {
        .generation = client->generation,
        .member = who(client).member,
        .instance = who(client).instance,
        .assignments = {(int32_t)group.members.count, .rest = rj_builder_slice(&out)},
    };
    enum rj_kafka_error error = rj_kafka_group_sync(&group, &request, now_ns);
    if (error == RJ_KAFKA_OK) {
        struct rj_slice given = rj_kafka_group_find(&group, who(client), &error)->assignment;
        assert_true(rj_slice_equal(given, rj_slice_of(&group.generation, sizeof(int32_t))));
    }
    return error;
}

static enum rj_kafka_error beat(const struct client *client)
{
    return rj_kafka_group_heartbeat(&group, who(client), client->generation, now_ns);
}

static enum rj_kafka_error commit(const struct client *client)
{
    return rj_kafka_group_admit_commit(&group, who(client), client->generation, now_ns);
}

/* With the first as their leader. */
static void form(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(join(&clients[i]), RJ_KAFKA_PENDING);
    }
    pass(DELAY_MS);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(await_round(&clients[i]), RJ_KAFKA_OK);
        assert_int_equal(sync_up(&clients[i]), RJ_KAFKA_OK);
    }
}

static void the_first_round_stays_open_while_members_arrive(void **state)
{
    (void)state;
    assert_int_equal(join(a), RJ_KAFKA_PENDING);
    pass(DELAY_MS - 1);
    assert_int_equal(join(b), RJ_KAFKA_PENDING);
    pass(DELAY_MS - 1);
    assert_int_equal(await_round(a), RJ_KAFKA_PENDING);
    pass(1);
    assert_int_equal(await_round(a), RJ_KAFKA_OK);
    assert_int_equal(await_round(b), RJ_KAFKA_OK);
    assert_int_equal(group.generation, 1);
    assert_int_equal(sync_up(b), RJ_KAFKA_PENDING);
    assert_int_equal(commit(b), RJ_KAFKA_REBALANCE_IN_PROGRESS);
    assert_int_equal(sync_up(a), RJ_KAFKA_OK);
    assert_int_equal(sync_up(b), RJ_KAFKA_OK);
}

static void only_a_change_or_the_leader_starts_a_rebalance(void **state)
{
    (void)state;
    form(2);
    assert_int_equal(join(b), RJ_KAFKA_OK);
    b->metadata_bytes = 1; /* As a cooperative member's does, once it has given partitions up. */
    assert_int_equal(join(b), RJ_KAFKA_PENDING);
    assert_int_equal(beat(a), RJ_KAFKA_REBALANCE_IN_PROGRESS);
    assert_int_equal(commit(a), RJ_KAFKA_OK);
    assert_int_equal(join(a), RJ_KAFKA_PENDING);
    assert_int_equal(commit(b), RJ_KAFKA_ILLEGAL_GENERATION);
    assert_int_equal(await_round(a), RJ_KAFKA_OK);
    assert_int_equal(sync_up(a), RJ_KAFKA_OK);
    assert_int_equal(join(a), RJ_KAFKA_PENDING);
}

static void members_vote_among_the_protocols_that_all_have(void **state)
{
    (void)state;
    a->protocols = "xrs";
    b->protocols = "sr";
    c->protocols = "xsr";
    form(3);
    assert_true(rj_slice_equal(rj_kafka_group_protocol(&group), RJ_LITERAL("s")));
    clients[3].protocols = "x";
    assert_int_equal(join(&clients[3]), RJ_KAFKA_INCONSISTENT_GROUP_PROTOCOL);
    assert_int_equal(beat(a), RJ_KAFKA_OK);
}

static void a_member_that_beats_but_neither_joins_nor_assigns_is_dropped(void **state)
{
    (void)state;
    form(1);
    assert_int_equal(join(b), RJ_KAFKA_PENDING);
    for (unsigned ms = 0; ms < REBALANCE_MS; ms += 5000) {
        assert_int_equal(beat(a), RJ_KAFKA_REBALANCE_IN_PROGRESS);
        pass(5000);
    }
    assert_int_equal(beat(a), RJ_KAFKA_UNKNOWN_MEMBER_ID);
    assert_int_equal(await_round(b), RJ_KAFKA_OK);
    for (unsigned ms = 0; ms < REBALANCE_MS; ms += 5000) {
        assert_int_equal(beat(b), RJ_KAFKA_OK);
        pass(5000);
    }
    assert_int_equal(group.state, RJ_KAFKA_EMPTY);
}

static void a_static_member_restarts_without_a_rebalance_and_fences_its_old_self(void **state)
{
    (void)state;
    b->instance = "two";
    form(2);
    struct client old = *b;
    b->id[0] = '\0';
    assert_int_equal(join(b), RJ_KAFKA_OK);
    assert_int_equal(sync_up(b), RJ_KAFKA_OK);
    assert_int_equal(beat(a), RJ_KAFKA_OK);
    assert_int_equal(beat(&old), RJ_KAFKA_FENCED_INSTANCE_ID);
    assert_int_equal(commit(&old), RJ_KAFKA_FENCED_INSTANCE_ID);
    assert_int_equal(join(&old), RJ_KAFKA_FENCED_INSTANCE_ID);
    assert_int_equal(rj_kafka_group_leave(&group, who(&old), now_ns), RJ_KAFKA_FENCED_INSTANCE_ID);
    old.id[0] = '\0';
    assert_int_equal(rj_kafka_group_leave(&group, who(&old), now_ns), RJ_KAFKA_OK);
    assert_int_equal(beat(a), RJ_KAFKA_REBALANCE_IN_PROGRESS);
}

static void what_passes_a_limit_is_refused_and_leaves_the_group_alone(void **state)
{
    (void)state;
    a->metadata_bytes = b->metadata_bytes = RJ_KAFKA_MAX_MEMBER_BYTES - RJ_KIB;
    form(2);
    assert_int_equal(join_for(c, RJ_KAFKA_MIN_SESSION_MS - 1), RJ_KAFKA_INVALID_SESSION_TIMEOUT);
    c->metadata_bytes = 4 * RJ_KIB;
    assert_int_equal(join(c), RJ_KAFKA_GROUP_MAX_SIZE_REACHED);
    b->metadata_bytes = RJ_KAFKA_MAX_MEMBER_BYTES;
    assert_int_equal(join(b), RJ_KAFKA_GROUP_MAX_SIZE_REACHED);
    assert_int_equal(beat(b), RJ_KAFKA_OK);
    pass(SESSION_MS);
    for (size_t i = 0; i <= RJ_KAFKA_MAX_MEMBERS; i++) {
        *c = (struct client){.protocols = "r", .invites = true};
        assert_int_equal(join(c), i < RJ_KAFKA_MAX_MEMBERS ? RJ_KAFKA_MEMBER_ID_REQUIRED
                                                           : RJ_KAFKA_GROUP_MAX_SIZE_REACHED);
    }
    pass(SESSION_MS);
    assert_int_equal(group.members.count, 0);
}

/* Does the next thing that a real client would. */
static void behave(struct client *client)
{
    enum rj_kafka_error error = RJ_KAFKA_OK;
    if (client->stage == OUTSIDE) {
        error = join(client);
        error = error == RJ_KAFKA_PENDING ? RJ_KAFKA_OK : error;
    } else {
        error = client->stage == JOINING   ? await_round(client)
                : client->stage == SYNCING ? sync_up(client)
                                           : beat(client);
    }
    if (error == RJ_KAFKA_OK) {
        client->stage += client->stage != WORKING;
    } else if (error != RJ_KAFKA_PENDING) {
        client->stage = OUTSIDE;
    }
    if (error == RJ_KAFKA_UNKNOWN_MEMBER_ID || error == RJ_KAFKA_FENCED_INSTANCE_ID) {
        client->id[0] = '\0';
    }
}

static void disturb(struct client *client, struct rj_random *random)
{
    static const char *const protocols[] = {"r", "rs", "sr", "xr"};
    switch (rj_random_below(random, 24)) {
    case 0:
        (void)rj_kafka_group_leave(&group, who(client), now_ns);
        break;
    case 1:
        client->id[0] = '\0';
        client->stage = OUTSIDE;
        break;
    case 2:
        client->protocols = protocols[rj_random_below(random, RJ_COUNT_OF(protocols))];
        client->metadata_bytes = rj_random_below(random, 3);
        client->stage = OUTSIDE;
        break;
    case 3:
        pass(rj_random_below(random, SESSION_MS));
        break;
    default:
        behave(client);
    }
}

static bool is_sound(void)
{
    uint64_t bytes = 0;
    bool has_leader = false;
    bool agreed = true;
    for (size_t i = 0; i < group.members.count; i++) {
        const struct rj_kafka_member *member = group.members.items[i];
        bytes += member->bytes + member->assignment.len;
        has_leader |= member == group.leader && !member->invited;
        agreed &= member->invited ||
                  rj_kafka_member_metadata(member, rj_kafka_group_protocol(&group)) != NULL;
    }
    return bytes == group.bytes && bytes + terms.spare_bytes == BUDGET &&
           (group.state == RJ_KAFKA_EMPTY) == (rj_kafka_group_size(&group) == 0) &&
           (group.state < RJ_KAFKA_COMPLETING || (has_leader && agreed));
}

static bool survives(uint64_t seed)
{
    struct rj_random random = {seed};
    bool sound = true;
    a->instance = "one";
    b->instance = "two";
    c->invites = clients[3].invites = true;
    for (unsigned i = 0; sound && i < 500; i++) {
        struct client *client = &clients[rj_random_below(&random, CLIENTS)];
        int32_t generation = group.generation;
        disturb(client, &random);
        sound = is_sound() && group.generation >= generation &&
                (client->generation == group.generation || commit(client) != RJ_KAFKA_OK);
    }
    for (unsigned second = 0; second < 90; second++) {
        for (size_t i = 0; i < CLIENTS; i++) {
            behave(&clients[i]);
        }
        pass(1000);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        sound &= clients[i].stage == WORKING && beat(&clients[i]) == RJ_KAFKA_OK;
    }
    sound &= group.state == RJ_KAFKA_STABLE && group.members.count == CLIENTS;
    pass(SESSION_MS);
    return sound && group.members.count == 0;
}

static void any_turmoil_ends_in_one_stable_generation(void **state)
{
    for (unsigned seed = 1; seed <= 200; seed++) {
        if (!survives(seed) || tear_down(state) != 0) {
            fail_msg("seed %u", seed);
        }
        (void)set_up(state);
    }
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_round_stays_open_while_members_arrive),
        TEST(only_a_change_or_the_leader_starts_a_rebalance),
        TEST(members_vote_among_the_protocols_that_all_have),
        TEST(a_member_that_beats_but_neither_joins_nor_assigns_is_dropped),
        TEST(a_static_member_restarts_without_a_rebalance_and_fences_its_old_self),
        TEST(what_passes_a_limit_is_refused_and_leaves_the_group_alone),
        TEST(any_turmoil_ends_in_one_stable_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
