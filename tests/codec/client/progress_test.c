#include "codec/client/progress.h"

#include "tests/support/test.h"

static void the_commit_never_passes_a_message_that_is_not_done(void **state)
{
    (void)state;
    struct rj_progress progress;
    struct rj_progress_mark marks[4] = {0};
    rj_progress_init(&progress, 10);
    assert_int_equal(rj_progress_committable(&progress), 10);
    for (int i = 0; i < 4; i++) {
        rj_progress_open(&progress, &marks[i], 10 + 2 * i);
    }
    rj_progress_close(&progress, &marks[1], true);
    assert_int_equal(rj_progress_committable(&progress), 10);
    rj_progress_close(&progress, &marks[0], true);
    assert_int_equal(rj_progress_committable(&progress), 14);
    rj_progress_close(&progress, &marks[2], false);
    assert_int_equal(rj_progress_committable(&progress), 14);

    rj_progress_reset(&progress, 50);
    rj_progress_close(&progress, &marks[3], false);
    assert_int_equal(rj_progress_committable(&progress), 50);
    rj_progress_open(&progress, &marks[0], 50);
    rj_progress_close(&progress, &marks[0], true);
    assert_int_equal(rj_progress_committable(&progress), 51);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_commit_never_passes_a_message_that_is_not_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
