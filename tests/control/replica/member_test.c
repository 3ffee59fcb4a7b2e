/* The rules by which members lead, with a pretend etcd and links whose news the test gives. */
#include "control/replica/member.h"

#include "control/replica/seats.h"
#include "store/internal.h"
#include "tests/support/test.h"
#include "tests/support/test_reports.h"

#define PATIENCE_NS (2 * RJ_NS_PER_S)
#define LOG_END (UINT64_C(10) * RJ_BLOCK_BYTES)

struct node {
    struct rj_replica_settings settings;
    struct rj_member member;
    struct rj_store store; /* Only the marks of its log are used. */
    struct rj_quorum quorum;
    bool runs;
};

static struct node nodes[3];
static struct node *const a = &nodes[0];
static struct node *const b = &nodes[1];
static struct node *const c = &nodes[2];
static struct rj_doorbell bells[RJ_MAX_REPLICAS];
static struct rj_view etcd;
static struct rj_motion motion; /* The last that was made. */
static uint64_t now_ns;

static uint64_t id_of(const struct node *node)
{
    return node->member.self.id;
}

static bool is_in_sync(const struct node *node)
{
    return rj_is_in_sync(&etcd.charter, id_of(node));
}

/* A new process, whose store is empty. */
static void start(struct node *node)
{
    static uint64_t serial;
    rj_member_init(&node->member, &node->settings, &(struct rj_founding){.group_id = ++serial});
    node->member.self.id = ++serial;
    node->runs = true;
}

static void give_log(struct node *node)
{
    node->member.self.has_log = true;
    node->member.self.group_id = etcd.charter.group_id;
    node->member.log_epoch = etcd.charter.epoch;
    node->member.log_end = LOG_END;
}

/* A new process on the same store. */
static void restart(struct node *node)
{
    struct rj_member was = node->member;
    start(node);
    node->member.self = was.self;
    node->member.log_epoch = was.log_epoch;
    node->member.log_end = was.log_end;
}

/* It reads etcd. True if it then has a motion. */
static bool moves(struct node *node)
{
    etcd.presence_count = 0;
    for (const struct node *each = nodes; each < nodes + RJ_COUNT_OF(nodes); each++) {
        if (each->runs) {
            etcd.presences[etcd.presence_count++] = each->member.self;
        }
    }
    rj_member_learn(&node->member, &etcd, now_ns);
    return rj_member_step(&node->member, now_ns, &motion);
}

static bool put(const struct rj_motion *put_to_etcd)
{
    bool passes = put_to_etcd->revision == etcd.revision;
    if (passes) {
        etcd.revision++;
        etcd.charter = put_to_etcd->charter;
        etcd.leader_has_lease = put_to_etcd->takes_lease;
    }
    return passes;
}

/* Its motions pass until it has no more. A step may only prepare the next one's. */
static void sit(struct node *node)
{
    for (unsigned step = 0; step < 4; step++) {
        assert_true(!moves(node) || put(&motion));
    }
    assert_false(moves(node));
}

static void sit_without_etcd(struct node *node)
{
    rj_member_learn(&node->member, NULL, now_ns);
    assert_false(rj_member_step(&node->member, now_ns, &motion));
}

static void find_leader(struct node *node, enum rj_contact contact)
{
    rj_member_note_contact(&node->member, etcd.charter.epoch, contact);
}

static void take_over(struct node *node)
{
    sit(node);
    assert_non_null(rj_member_mandate(&node->member));
    give_log(node);
    memset(&node->store, 0, sizeof node->store);
    struct rj_log *log = &node->store.commons.log;
    log->durable = log->submitted = log->run_start = LOG_END;
    log->head = LOG_END + RJ_FLUSH_BYTES;
    log->barred = log->standing = RJ_ERR_NOT_LEADER;
    log->writer_bell = bells;
    rj_quorum_init(&node->quorum, &node->store, PATIENCE_NS, bells, bells);
    rj_member_lead(&node->member, &node->quorum, etcd.charter.epoch, now_ns);
}

static struct rj_tap *tap_for(struct node *leader, const struct node *follower)
{
    return &leader->quorum.taps[follower - nodes];
}

static void confirm(struct node *leader, struct node *follower, uint64_t position)
{
    give_log(follower);
    find_leader(follower, RJ_CONTACT_HEARD);
    rj_quorum_hear(&leader->quorum, tap_for(leader, follower), id_of(follower), position, now_ns);
}

static void cut_link(struct node *leader, const struct node *follower)
{
    rj_quorum_return_tap(&leader->quorum, tap_for(leader, follower));
}

static void crash(struct node *follower)
{
    follower->runs = false;
    cut_link(a, follower);
}

/* How much of its log the leader may commit. */
static uint64_t replicated(const struct node *leader)
{
    return leader->store.commons.log.replicated;
}

static enum rj_err sends_get(const struct node *leader)
{
    return leader->store.commons.log.barred;
}

static int start_all(void **state)
{
    (void)state;
    rj_test_capture_reports();
    etcd = (struct rj_view){0};
    now_ns = RJ_NS_PER_S;
    for (struct node *node = nodes; node < nodes + RJ_COUNT_OF(nodes); node++) {
        node->settings = (struct rj_replica_settings){
            .self.name = {(char)('a' + (node - nodes))},
            .patience_ns = PATIENCE_NS,
            .lease_ns = PATIENCE_NS,
            .force_epoch = RJ_NEVER,
        };
        start(node);
        assert_false(moves(node));
    }
    now_ns += RJ_NS_PER_S;
    return 0;
}

/* With `a` as the leader, and all in sync. */
static int form_group(void **state)
{
    (void)start_all(state);
    take_over(a);
    confirm(a, b, LOG_END);
    confirm(a, c, LOG_END);
    sit(a);
    sit(b);
    sit(c);
    assert_int_equal(rj_in_sync_count(&etcd.charter), 3);
    return 0;
}

static void a_founder_commits_nothing_until_another_is_in_sync(void **state)
{
    (void)state;
    take_over(a);
    sit(a);
    assert_int_equal(sends_get(a), RJ_ERR_TOO_FEW_REPLICAS);
    assert_int_equal(replicated(a), 0);
    confirm(a, b, LOG_END);
    sit(a);
    assert_int_equal(sends_get(a), RJ_OK);
    assert_int_equal(replicated(a), LOG_END);
}

static void an_empty_store_leaves_the_founding_to_one_with_a_log(void **state)
{
    (void)state;
    b->member.self.has_log = true;
    assert_false(moves(a));
    take_over(b);
    c->member.self.has_log = true;
    assert_false(moves(c));
    assert_true(c->member.is_foreign);
}

static void an_earlier_process_s_late_founding_gives_no_mandate(void **state)
{
    (void)state;
    assert_true(moves(a));
    struct rj_motion late = motion;
    restart(a);
    assert_false(moves(a));
    now_ns += RJ_NS_PER_S;
    assert_true(moves(a));
    assert_true(put(&late));
    assert_false(put(&motion));
    sit(a);
    assert_int_equal(rj_member_mandate(&a->member)->group_id, etcd.charter.group_id);
}

static void a_follower_counts_until_etcd_shows_that_it_is_out(void **state)
{
    (void)state;
    crash(c);
    assert_true(moves(a));
    assert_int_equal(replicated(a), 0);
    assert_true(put(&motion));
    sit_without_etcd(a);
    assert_int_equal(replicated(a), 0);
    sit(a);
    assert_false(is_in_sync(c));
    assert_int_equal(replicated(a), LOG_END);
}

static void a_follower_counts_for_as_long_as_etcd_may_yet_admit_it(void **state)
{
    (void)state;
    crash(c);
    sit(a);
    c->runs = true;
    confirm(a, c, LOG_END);
    assert_false(moves(a));
    assert_true(moves(a));
    struct rj_motion late = motion;
    assert_true(rj_is_in_sync(&late.charter, id_of(c)));

    crash(c);
    assert_true(moves(a));
    assert_int_equal(replicated(a), 0);
    sit(a);
    assert_int_equal(replicated(a), LOG_END);
    assert_false(put(&late));
}

static void a_follower_is_admitted_only_with_all_that_committed_without_it(void **state)
{
    (void)state;
    crash(c);
    sit(a);
    c->runs = true;
    confirm(a, c, LOG_END);
    a->store.commons.log.submitted = 2 * LOG_END;
    confirm(a, b, 2 * LOG_END);
    sit(a);
    assert_false(is_in_sync(c));
    assert_int_equal(replicated(a), LOG_END);
    confirm(a, c, 2 * LOG_END);
    sit(a);
    assert_true(is_in_sync(c));
}

static void the_set_never_falls_below_the_minimum(void **state)
{
    (void)state;
    crash(b);
    crash(c);
    sit(a);
    assert_int_equal(rj_in_sync_count(&etcd.charter), 2);
    assert_int_equal(sends_get(a), RJ_ERR_TOO_FEW_REPLICAS);
    assert_int_equal(rj_store_standing(&a->store), RJ_OK);
    assert_int_equal(replicated(a), 0);
}

static void without_etcd_a_leader_serves_until_it_also_misses_a_follower(void **state)
{
    (void)state;
    now_ns += 10 * PATIENCE_NS;
    sit_without_etcd(a);
    assert_int_equal(sends_get(a), RJ_OK);
    crash(c);
    sit_without_etcd(a);
    assert_int_equal(rj_store_standing(&a->store), RJ_ERR_NOT_LEADER);
    assert_int_equal(replicated(a), 0);
}

static void a_leader_is_replaced_only_when_both_its_link_and_its_lease_are_gone(void **state)
{
    (void)state;
    find_leader(b, RJ_CONTACT_LOST);
    assert_false(moves(b));
    etcd.leader_has_lease = false;
    assert_false(moves(c));
    assert_true(moves(b));
}

static void a_deposed_leader_cannot_drop_its_successor(void **state)
{
    (void)state;
    cut_link(a, b);
    assert_true(moves(a));
    struct rj_motion late = motion;
    find_leader(b, RJ_CONTACT_REFUSED);
    take_over(b);
    assert_false(put(&late));
    assert_false(moves(a));
    assert_null(rj_member_mandate(&a->member));
    assert_int_equal(replicated(a), 0);
}

static void a_new_leader_shows_nothing_until_its_followers_have_its_log(void **state)
{
    (void)state;
    find_leader(b, RJ_CONTACT_REFUSED);
    take_over(b);
    assert_false(is_in_sync(a));
    confirm(b, c, LOG_END - RJ_BLOCK_BYTES);
    assert_int_equal(rj_store_standing(&b->store), RJ_ERR_NOT_LEADER);
    confirm(b, c, LOG_END);
    assert_int_equal(rj_store_standing(&b->store), RJ_OK);
}

static void a_wiped_leader_is_replaced_at_once_and_cannot_lead_even_by_force(void **state)
{
    (void)state;
    start(a);
    a->settings.force_epoch = etcd.charter.epoch;
    assert_false(moves(a));
    find_leader(b, RJ_CONTACT_LOST);
    assert_true(moves(b));
}

static void a_store_that_is_behind_leads_only_by_force_and_from_that_epoch(void **state)
{
    (void)state;
    crash(c);
    sit(a);
    a->runs = b->runs = false;
    restart(c);
    find_leader(c, RJ_CONTACT_REFUSED);
    assert_false(moves(c));
    c->settings.force_epoch = etcd.charter.epoch + 1;
    assert_false(moves(c));
    c->settings.force_epoch = etcd.charter.epoch;
    take_over(c);
    assert_true(rj_member_mandate(&c->member)->forced);
    assert_int_equal(rj_in_sync_count(&etcd.charter), 1);
}

static void force_gives_way_to_a_member_in_sync_that_runs(void **state)
{
    (void)state;
    crash(c);
    sit(a);
    a->runs = false;
    restart(c);
    c->settings.force_epoch = etcd.charter.epoch;
    find_leader(c, RJ_CONTACT_REFUSED);
    assert_false(moves(c));
    b->runs = false;
    assert_true(moves(c));
}

static void a_store_that_lacks_what_another_saw_committed_does_not_claim(void **state)
{
    (void)state;
    c->member.self.committed = LOG_END;
    b->member.log_end = LOG_END - RJ_BLOCK_BYTES;
    find_leader(b, RJ_CONTACT_REFUSED);
    assert_false(moves(b));
}

static void an_etcd_that_has_forgotten_the_group_needs_force(void **state)
{
    (void)state;
    uint64_t epoch = etcd.charter.epoch;
    uint64_t group_id = etcd.charter.group_id;
    etcd = (struct rj_view){0};
    restart(a);
    start(c);
    for (unsigned round = 0; round < 2; round++, now_ns += PATIENCE_NS) {
        assert_false(moves(a) || moves(b) || moves(c));
    }
    assert_true(rj_test_ever_reported("cluster.force_epoch = 0"));
    a->settings.force_epoch = 0;
    take_over(a);
    assert_int_equal(etcd.charter.group_id, group_id);
    assert_true(etcd.charter.epoch > epoch + 1);
}

static void a_chosen_successor_has_a_head_start(void **state)
{
    (void)state;
    struct rj_builder problem = rj_builder_growing();
    assert_int_equal(rj_member_hand_over(&a->member, RJ_LITERAL("c"), now_ns, &problem), RJ_OK);
    assert_int_equal(sends_get(a), RJ_ERR_NOT_LEADER);
    sit(a);
    assert_false(rj_member_holds_on(&a->member));
    assert_false(moves(b));
    assert_true(moves(c));
    now_ns += RJ_NS_PER_S;
    assert_true(moves(b));
}

/* As behind a firewall that rejects rather than drops. */
static void members_that_refuse_each_other_do_not_trade_the_lead(void **state)
{
    (void)state;
    crash(c);
    sit(a);
    find_leader(b, RJ_CONTACT_REFUSED);
    take_over(b);
    sit(a);
    rj_member_stand_down(&a->member, a->member.led_epoch);
    find_leader(a, RJ_CONTACT_REFUSED);
    assert_true(is_in_sync(a));
    assert_false(moves(a));

    etcd.leader_has_lease = false;
    assert_true(moves(a));
    etcd.leader_has_lease = true;
    find_leader(a, RJ_CONTACT_HEARD);
    find_leader(a, RJ_CONTACT_REFUSED);
    assert_true(moves(a));
}

static void a_leader_that_only_etcd_reaches_gives_way(void **state)
{
    (void)state;
    cut_link(a, b);
    cut_link(a, c);
    sit(a);
    assert_int_equal(etcd.charter.successor, 0);
    for (unsigned round = 0; round < 4; round++) {
        now_ns += 5 * PATIENCE_NS;
        sit(a);
    }
    assert_true(rj_is_in_sync(&etcd.charter, etcd.charter.successor));
    assert_int_not_equal(etcd.charter.successor, id_of(a));
}

#define FROM_NOTHING(test) cmocka_unit_test_setup(test, start_all)
#define IN_A_GROUP(test) cmocka_unit_test_setup(test, form_group)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FROM_NOTHING(a_founder_commits_nothing_until_another_is_in_sync),
        FROM_NOTHING(an_empty_store_leaves_the_founding_to_one_with_a_log),
        FROM_NOTHING(an_earlier_process_s_late_founding_gives_no_mandate),
        IN_A_GROUP(a_follower_counts_until_etcd_shows_that_it_is_out),
        IN_A_GROUP(a_follower_counts_for_as_long_as_etcd_may_yet_admit_it),
        IN_A_GROUP(a_follower_is_admitted_only_with_all_that_committed_without_it),
        IN_A_GROUP(the_set_never_falls_below_the_minimum),
        IN_A_GROUP(without_etcd_a_leader_serves_until_it_also_misses_a_follower),
        IN_A_GROUP(a_leader_is_replaced_only_when_both_its_link_and_its_lease_are_gone),
        IN_A_GROUP(a_deposed_leader_cannot_drop_its_successor),
        IN_A_GROUP(a_new_leader_shows_nothing_until_its_followers_have_its_log),
        IN_A_GROUP(a_wiped_leader_is_replaced_at_once_and_cannot_lead_even_by_force),
        IN_A_GROUP(a_store_that_is_behind_leads_only_by_force_and_from_that_epoch),
        IN_A_GROUP(force_gives_way_to_a_member_in_sync_that_runs),
        IN_A_GROUP(a_store_that_lacks_what_another_saw_committed_does_not_claim),
        IN_A_GROUP(an_etcd_that_has_forgotten_the_group_needs_force),
        IN_A_GROUP(a_chosen_successor_has_a_head_start),
        IN_A_GROUP(members_that_refuse_each_other_do_not_trade_the_lead),
        IN_A_GROUP(a_leader_that_only_etcd_reaches_gives_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
