/* Runs the simulation over a range of seeds. README.md lists the settings. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/simulation/group/life.h"
#include "tests/simulation/life.h"
#include "tests/simulation/world.h"
#include "tests/support/test.h"
#include "tests/support/test_settings.h"

/* A kind of seed. */
struct story {
    uint64_t (*live)(uint64_t seed);
    const char *cuts_setting;
    const char *other_setting; /* That of the other kind. */
    uint64_t default_cuts;
};

static struct story alone = {live, "RJ_TEST_CUTS", "RJ_TEST_GROUP_CUTS", 500};
static struct story in_group = {live_in_group, "RJ_TEST_GROUP_CUTS", "RJ_TEST_CUTS", 300};

static char replay_hint[160];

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

static uint64_t live_with_hint(const struct story *story, uint64_t seed)
{
    (void)snprintf(replay_hint, sizeof replay_hint,
                   "To replay: RJ_TEST_SEED=%" PRIu64 " %s=1 RJ_TEST_VERBOSE=1\n", seed,
                   story->cuts_setting);
    return story->live(seed);
}

/* To ask for one kind alone is to ask for none of the other. */
static uint64_t wanted_cuts(const struct story *story)
{
    uint64_t cuts = rj_test_setting(story->cuts_setting,
                                    getenv(story->other_setting) != NULL ? 0 : story->default_cuts);
    if (cuts == 0) {
        skip();
    }
    return cuts;
}

static void promises_hold_through_every_fault(void **state)
{
    const struct story *story = *state;
    uint64_t wanted = wanted_cuts(story);
    uint64_t first = rj_test_setting("RJ_TEST_SEED", 1);
    uint64_t seed = first;
    world.verbose = rj_test_setting("RJ_TEST_VERBOSE", 0) != 0;
    for (tally = (struct tally){0}; tally.cuts < wanted; seed++) {
        (void)live_with_hint(story, seed);
    }
    print_message("Seeds %" PRIu64 " to %" PRIu64 ":\n", first, seed - 1);
    unsigned absent = 0;
#define X(member, text)                                      \
    print_message("%12" PRIu64 " %s\n", tally.member, text); \
    absent += tally.member == 0;
    EVENTS(X)
    if (story == &in_group) {
        absent = 0; /* The many more lone seeds answer for the rare ones among those. */
        GROUP_EVENTS(X)
    }
#undef X
    if (wanted >= story->default_cuts) {
        assert_int_equal(absent, 0);
    }
}

static void one_seed_gives_one_trace(void **state)
{
    const struct story *story = *state;
    uint64_t seed = rj_test_setting("RJ_TEST_SEED", 1);
    if (wanted_cuts(story) < story->default_cuts) {
        skip();
    }
    world.verbose = false;
    uint64_t trace = live_with_hint(story, seed);
    assert_int_not_equal(live_with_hint(story, seed + 1), trace);
    assert_int_equal(live_with_hint(story, seed), trace);
}

int main(void)
{
    /* Clearing huge pages at each start would take longer than all the rest. */
    (void)prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    (void)signal(SIGABRT, print_replay_hint);
    if (__sanitizer_set_death_callback != NULL) {
        __sanitizer_set_death_callback(on_sanitizer_report);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(promises_hold_through_every_fault, &alone),
        cmocka_unit_test_prestate(one_seed_gives_one_trace, &alone),
        cmocka_unit_test_prestate(promises_hold_through_every_fault, &in_group),
        cmocka_unit_test_prestate(one_seed_gives_one_trace, &in_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
