#include "store/base/histogram.h"

#include "tests/support/test.h"

static void quantiles_cover_only_what_is_new(void **state)
{
    (void)state;
    struct rj_durations later = {0};
    struct rj_durations earlier = {0};
    rj_durations_add(&later, RJ_NS_PER_S, 1000);
    rj_durations_merge(&earlier, &later);
    assert_true(rj_durations_quantile(&later, &earlier, 0.5) < 0);

    rj_durations_add(&later, 250 * RJ_NS_PER_US, 98);
    rj_durations_add(&later, 6 * RJ_NS_PER_MS, 2);
    assert_in_range(1e6 * rj_durations_quantile(&later, &earlier, 0.5), 245, 255);
    assert_in_range(1e6 * rj_durations_quantile(&later, &earlier, 0.99), 5900, 6100);
}

static void what_is_beyond_the_last_bound_counts_as_that(void **state)
{
    (void)state;
    struct rj_durations durations = {0};
    rj_durations_add(&durations, 3600 * RJ_NS_PER_S, 1);
    assert_int_equal(rj_durations_quantile(&durations, &(struct rj_durations){0}, 0.5), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_cover_only_what_is_new),
        cmocka_unit_test(what_is_beyond_the_last_bound_counts_as_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
