/* Walks every row of every protocol's table, and shows whom it refuses. */
#include <stdio.h>

#include "dataplane/protocols.h"
#include "tests/dataplane/access/prober.h"

static const struct rj_prober *const probers[] = {
    &rj_remoting_prober,
    &rj_kafka_prober,
    &rj_stomp_prober,
};

static struct rj_test_broker *broker;
static struct rj_test_peer *admin;
static const struct rj_prober *prober;
static const struct rj_row *row;

static int start(void **state)
{
    (void)state;
    broker = rj_rig_create("i d dw");
    for (size_t i = 0; i < RJ_COUNT_OF(probers); i++) {
        if (probers[i]->configure != NULL) {
            probers[i]->configure(broker);
        }
    }
    broker->settings.broker.transaction_max_checks = 0;
    rj_test_broker_start(broker);
    admin = rj_test_connect(broker);
    assert_reply(rj_rig_ask(admin, RJ_RIG_ADMIN, rj_java_create_topic("Orders", 4)), SUCCESS);
    rj_rig_add_account(admin, "user");
    rj_rig_add_account(admin, "retired");
    rj_rig_update(admin, "retired", "'userType':'Super','userStatus':'disable'");
    return 0;
}

static int stop(void **state)
{
    (void)state;
    rj_test_broker_destroy(broker);
    return 0;
}

/* Every refusal is also counted, which tells it from one that has another cause. */
static void expect(bool refused, const char *account, const char *secret, const char *who)
{
    uint64_t before = rj_rig_refusals(broker, NULL);
    if (prober->is_refused(admin, row, account, secret) != refused ||
        (rj_rig_refusals(broker, NULL) > before) != refused) {
        fail_msg("%s %s must %s %s", prober->protocol->name, row->name,
                 refused ? "refuse" : "serve", who);
    }
}

static void expect_of_user(bool refused, const char *who)
{
    expect(refused, "user", "user-secret", who);
}

static void grant(const struct rj_needs *needs)
{
    rj_rig_clear_rules(admin, "user");
    for (size_t i = 0; i < RJ_MAX_NEEDS && needs->all[i].resource != NULL; i++) {
        rj_rig_allow(admin, "user", needs->all[i].resource, needs->all[i].actions);
    }
}

static void check_need(const struct rj_needs *needs, const struct rj_need *need)
{
    grant(needs);
    rj_rig_allow(admin, "user", need->resource, (RJ_MAY_LIST * 2 - 1) & ~need->actions);
    expect_of_user(true, "an account with only the other actions");

    char neighbour[64];
    int kind_bytes = (int)strcspn(need->resource, ":");
    (void)snprintf(neighbour, sizeof neighbour, "%.*s:Other*", kind_bytes, need->resource);
    rj_rig_allow(admin, "user", neighbour, RJ_MAY_ALL);
    expect_of_user(true, "an account whose rights are on other names");

    rj_rig_allow(admin, "user", "*", RJ_MAY_ALL);
    rj_rig_deny(admin, "user", need->resource, need->actions);
    expect_of_user(true, "an account that is denied this, and allowed all else");

    grant(needs);
    for (unsigned action = 1; action <= need->actions; action *= 2) {
        if ((need->actions & action) != 0) {
            rj_rig_allow(admin, "user", need->resource, action);
            expect_of_user(false, "an account with no more than it needs");
        }
    }
}

static void check_row(void)
{
    const struct rj_needs *needs = prober->needs(row);
    if (needs == NULL) {
        fail_msg("%s %s has no sample", prober->protocol->name, row->name);
        return;
    }
    expect(needs->audience != RJ_FOR_ANYONE, NULL, NULL, "a caller with no account");
    if (needs->audience == RJ_FOR_ANYONE) {
        return;
    }
    expect(true, "stranger", "stranger-secret", "an unknown account");
    expect(true, RJ_RIG_ADMIN, "a guess", "a wrong secret");
    expect(true, "retired", "retired-secret", "a disabled account");
    rj_rig_clear_rules(admin, "user");
    expect_of_user(needs->audience != RJ_FOR_ANY_ACCOUNT, "an account with no rights");
    if (needs->audience == RJ_FOR_SUPER_USERS) {
        rj_rig_allow(admin, "user", "*", RJ_MAY_ALL);
        expect_of_user(true, "a normal account with all rights");
    }
    assert_true((needs->audience == RJ_FOR_RIGHT_HOLDERS) == (needs->all[0].resource != NULL));
    for (size_t i = 0; i < RJ_MAX_NEEDS && needs->all[i].resource != NULL; i++) {
        check_need(needs, &needs->all[i]);
    }
    expect(false, RJ_RIG_ADMIN, RJ_RIG_ADMIN "-secret", "a super user");
}

static void every_row_serves_only_those_with_the_right_to_it(void **state)
{
    (void)state;
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        prober = NULL;
        for (size_t i = 0; i < RJ_COUNT_OF(probers); i++) {
            prober = probers[i]->protocol == *each ? probers[i] : prober;
        }
        if (prober == NULL) {
            fail_msg("the protocol %s has no prober", (*each)->name);
            return;
        }
        for (unsigned index = 0; (row = (*each)->row(index)) != NULL; index++) {
            check_row();
        }
    }
}

static void the_manual_lists_each_row_that_is_open_to_anyone(void **state)
{
    (void)state;
    static char manual[64 * RJ_KIB];
    FILE *file = fopen(RJ_SECURITY_MANUAL, "re");
    assert_non_null(file);
    assert_in_range(fread(manual, 1, sizeof manual - 1, file), 1, sizeof manual - 2);
    (void)fclose(file);
    char *section = strstr(manual, "\n## What needs no account\n");
    assert_non_null(section);
    *strchrnul(strchr(section, ' '), '#') = '\0';
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        for (unsigned index = 0; (row = (*each)->row(index)) != NULL; index++) {
            char quoted[64];
            (void)snprintf(quoted, sizeof quoted, "`%s`", row->name);
            if ((strstr(section, quoted) != NULL) != (row->permission.scope == RJ_SCOPE_OPEN)) {
                fail_msg("the manual and the table differ on %s", row->name);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_row_serves_only_those_with_the_right_to_it, start,
                                        stop),
        cmocka_unit_test(the_manual_lists_each_row_that_is_open_to_anyone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
