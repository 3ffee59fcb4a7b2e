#include "control/config/live.h"

#include "control/config/table.h"
#include "tests/control/support.h"

#define HOUR_MS (3600 * UINT64_C(1000))

static struct rj_live_config *live;
static char calls[32]; /* One letter for each step of a part. */
static enum rj_err last_part_finds;
static char problem[4096];

static void note(char step)
{
    calls[strlen(calls)] = step;
}

static void keep_plan(void *context, const struct rj_config *next, const struct rj_plan *next_plan)
{
    (void)context;
    (void)next;
    plan = *next_plan;
}

static enum rj_err prepare(void *result, const struct rj_config *next,
                           const struct rj_plan *next_plan)
{
    (void)next;
    (void)next_plan;
    note('p');
    return result != NULL ? *(enum rj_err *)result : RJ_OK;
}

static void apply(void *context, const struct rj_config *next, const struct rj_plan *next_plan)
{
    keep_plan(context, next, next_plan);
    note('a');
}

static void discard(void *context)
{
    (void)context;
    note('d');
}

static int start(void **state)
{
    (void)start_afresh(state);
    assert_int_equal(make_plan("store.retention=1h"), RJ_OK);
    live = rj_live_config_create(&config, &host);
    rj_live_config_join(live, (struct rj_reloader){.apply = keep_plan});
    rj_live_config_join(live, (struct rj_reloader){prepare, apply, discard, NULL});
    rj_live_config_join(live, (struct rj_reloader){prepare, apply, discard, &last_part_finds});
    memset(calls, 0, sizeof calls);
    last_part_finds = RJ_OK;
    return 0;
}

static int stop(void **state)
{
    (void)state;
    rj_live_config_destroy(live);
    return 0;
}

static enum rj_err reload(const char *text)
{
    assert_int_equal(read_config(text), RJ_OK);
    return rj_live_config_reload(live, &config);
}

static enum rj_err change(const char *lines)
{
    memset(problem, 0, sizeof problem);
    struct rj_builder out = rj_builder_over(problem, sizeof problem - 1);
    struct rj_config_service *service = rj_live_config_service(live);
    return service->change(service, rj_slice_of_text(lines), &out);
}

static const char *shown(void)
{
    struct rj_builder out = rj_builder_growing();
    rj_live_config_service(live)->list(rj_live_config_service(live), &out);
    return finish(&out);
}

static void a_reload_takes_live_keys_and_names_the_others(void **state)
{
    (void)state;
    assert_int_equal(reload("store.retention=2h\nstore.dir=elsewhere"), RJ_OK);
    assert_int_equal(plan.store.retention_ms, 2 * HOUR_MS);
    assert_string_equal(last_report(), "store.dir stays data until a restart");
    assert_contains(shown(), "store.dir=data\n");
    assert_string_equal(calls, "ppaa");

    assert_int_equal(reload("listener.more.port=7"), RJ_OK);
    assert_int_equal(plan.store.retention_ms, 72 * HOUR_MS);
    assert_contains(last_report(), "[listener.NAME] sections stay");
}

static void a_file_that_would_not_start_changes_nothing(void **state)
{
    (void)state;
    assert_refused(reload("store.retention=2h\ncores.io=99"), "cores.io");
    assert_refused(reload("store.retention=2h\nstore.segment_size=32M\nstore.max_size=256M"),
                   "must hold 8 segments");
    assert_contains(shown(), "store.retention=1h\n");
    assert_string_equal(calls, "");
}

static void a_part_that_cannot_prepare_cancels_the_reload(void **state)
{
    (void)state;
    last_part_finds = RJ_ERR_IO;
    assert_int_equal(reload("store.retention=2h"), RJ_ERR_IO);
    assert_string_equal(calls, "ppd");
    assert_int_equal(plan.store.retention_ms, HOUR_MS);

    last_part_finds = RJ_OK;
    assert_int_equal(reload("store.retention=2h"), RJ_OK);
    assert_int_equal(plan.store.retention_ms, 2 * HOUR_MS);
}

static void a_remote_change_outlasts_a_reload_until_the_file_changes_that_key(void **state)
{
    (void)state;
    assert_int_equal(change("fileReservedTime=96\n"), RJ_OK);
    assert_string_equal(calls, "");
    assert_int_equal(reload("store.retention=1h"), RJ_OK);
    assert_int_equal(plan.store.retention_ms, 96 * HOUR_MS);
    assert_string_equal(last_report(), "store.retention stays 4d, as a client set it");
    assert_int_equal(reload("store.retention=3h"), RJ_OK);
    assert_contains(shown(), "fileReservedTime=3\n");
}

static void a_refused_remote_change_says_why_and_changes_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *lines;
        enum rj_err err;
        const char *cause;
    } cases[] = {
        {"fileReservedTime=9\nflushDiskType=ASYNC_FLUSH", RJ_ERR_DENIED, "while the broker runs"},
        {"fileReservedTime=9\nstore.when_full=drop_oldest", RJ_ERR_DENIED, "by SIGHUP"},
        {"fileReservedTime=9\nbrokerConfigPath=x", RJ_ERR_DENIED, "has no meaning here"},
        {"fileReservedTime=9\nmaxMessageSize=big", RJ_ERR_INVALID, "cannot be \"big\""},
        {"fileReservedTime=9\nmaxMessageSize=", RJ_ERR_INVALID, "line 2: a key has no value"},
        {"fileReservedTime=9\nstore.max_size=256M", RJ_ERR_INVALID, "must hold 8 segments"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        assert_int_equal(change(cases[i].lines), cases[i].err);
        assert_contains(problem, cases[i].cause);
        assert_contains(shown(), "store.retention=1h\n");
    }
}

static void a_client_can_set_only_flags_and_amounts(void **state)
{
    (void)state;
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        enum rj_value_type type = key->rules.type;
        bool plain = type == RJ_VALUE_FLAG || type == RJ_VALUE_NUMBER || type == RJ_VALUE_SIZE ||
                     type == RJ_VALUE_DURATION || type == RJ_VALUE_DURATIONS;
        if (key->rules.live == RJ_LIVE_REMOTE && !plain) {
            fail_msg("a client can set %s.%s", key->section, key->name);
        }
    }
}

#define live_test(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        live_test(a_reload_takes_live_keys_and_names_the_others),
        live_test(a_file_that_would_not_start_changes_nothing),
        live_test(a_part_that_cannot_prepare_cancels_the_reload),
        live_test(a_remote_change_outlasts_a_reload_until_the_file_changes_that_key),
        live_test(a_refused_remote_change_says_why_and_changes_nothing),
        cmocka_unit_test(a_client_can_set_only_flags_and_amounts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
