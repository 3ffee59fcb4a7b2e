/* Runs the simulation over a range of seeds. README.md lists the settings. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/simulation/life.h"
#include "tests/simulation/world.h"
#include "tests/support/test.h"
#include "tests/support/test_settings.h"

#define DEFAULT_CUTS 500

static char replay_hint[128];

static void print_replay_hint(int signal_number)
{
    (void)signal_number;
    (void)!write(STDERR_FILENO, replay_hint, strlen(replay_hint));
}

/* Sanitizers call it, if there are any. */
void __sanitizer_set_death_callback(void (*callback)(void)) __attribute__((weak)); /* NOLINT */

static void on_sanitizer_report(void)
{
    print_replay_hint(0);
}

static uint64_t live_with_hint(uint64_t seed)
{
    (void)snprintf(replay_hint, sizeof replay_hint,
                   "To replay: RJ_TEST_SEED=%" PRIu64 " RJ_TEST_CUTS=1 RJ_TEST_VERBOSE=1\n", seed);
    return live(seed);
}

static void the_broker_keeps_its_promises_through_every_fault(void **state)
{
    (void)state;
    uint64_t wanted = rj_test_setting("RJ_TEST_CUTS", DEFAULT_CUTS);
    uint64_t first = rj_test_setting("RJ_TEST_SEED", 1);
    uint64_t seed = first;
    for (; tally.cuts < wanted; seed++) {
        (void)live_with_hint(seed);
    }
    print_message("Seeds %" PRIu64 " to %" PRIu64 ":\n", first, seed - 1);
    unsigned absent = 0;
#define X(member, text)                                      \
    print_message("%12" PRIu64 " %s\n", tally.member, text); \
    absent += tally.member == 0;
    EVENTS(X)
#undef X
    if (wanted >= DEFAULT_CUTS) {
        assert_int_equal(absent, 0);
    }
}

static void one_seed_gives_one_trace(void **state)
{
    (void)state;
    uint64_t seed = rj_test_setting("RJ_TEST_SEED", 1);
    world.verbose = false;
    uint64_t trace = live_with_hint(seed);
    assert_int_not_equal(live_with_hint(seed + 1), trace);
    assert_int_equal(live_with_hint(seed), trace);
}

int main(void)
{
    /* Clearing huge pages at each start would take longer than all the rest. */
    (void)prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    (void)signal(SIGABRT, print_replay_hint);
    if (__sanitizer_set_death_callback != NULL) {
        __sanitizer_set_death_callback(on_sanitizer_report);
    }
    world.verbose = rj_test_setting("RJ_TEST_VERBOSE", 0) != 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_broker_keeps_its_promises_through_every_fault),
        cmocka_unit_test(one_seed_gives_one_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
