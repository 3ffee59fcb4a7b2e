#include "control/metrics/exposition.h"

#include <math.h>

#include "store/base/histogram.h"
#include "tests/control/support.h"

static const char *expose(const struct rj_sample *samples, size_t count)
{
    struct rj_builder text = rj_builder_growing();
    struct rj_exposition exposition;
    rj_exposition_init(&exposition, &text);
    for (size_t i = 0; i < count; i++) {
        exposition.sink.take(&exposition.sink, &samples[i]);
    }
    return finish(&text);
}

static void each_family_is_introduced_once(void **state)
{
    (void)state;
    const struct rj_sample samples[] = {
        {"a_total", "As.", {{"x", "1"}}, 1},
        {"a_total", "As.", {{"x", "2"}, {"y", ""}, {"z", "3"}}, 2},
        {"a", "An \"a\"\\\n.", {{0}}, 3},
    };
    assert_string_equal(expose(samples, RJ_COUNT_OF(samples)),
                        "# HELP a_total As.\n# TYPE a_total counter\n"
                        "a_total{x=\"1\"} 1\n"
                        "a_total{x=\"2\",y=\"\",z=\"3\"} 2\n"
                        "# HELP a An \"a\"\\\\\\n.\n# TYPE a gauge\n"
                        "a 3\n");
}

static void a_label_stays_text(void **state)
{
    (void)state;
    struct rj_sample sample = {"a", "", {{"x", "\"} 1\n\\%s"}, {"y", "é"}, {"z", "\xff!"}}, 0};
    assert_contains(expose(&sample, 1), "\na{x=\"\\\"} 1\\n\\\\%s\",y=\"é\",z=\"%FF!\"} 0\n");
}

static void values_keep_their_digits(void **state)
{
    (void)state;
    const struct rj_sample samples[] = {
        {"a", "", {{0}}, 9007199254740991.0}, {"a", "", {{0}}, 0.1},       {"a", "", {{0}}, NAN},
        {"a", "", {{0}}, INFINITY},           {"a", "", {{0}}, -INFINITY},
    };
    assert_contains(expose(samples, RJ_COUNT_OF(samples)),
                    "\na 9007199254740991\na 0.1\na NaN\na +Inf\na -Inf\n");
}

static void a_histogram_is_one_family_and_rocketmqs_names_get_the_node(void **state)
{
    (void)state;
    struct rj_builder text = rj_builder_growing();
    struct rj_exposition exposition;
    rj_exposition_init(&exposition, &text);
    exposition.node[0] = (struct rj_label){"node_id", "a"};
    struct rj_durations durations = {0};
    rj_durations_add(&durations, 200 * RJ_NS_PER_US, 2);
    rj_durations_add(&durations, 3 * RJ_NS_PER_MS, 1);
    rj_durations_put(&exposition.sink, (struct rj_sample){"rocketmq_t", "Ts.", {{"x", "1"}}, 0},
                     &durations, &(struct rj_duration_scale){RJ_NS_PER_MS, {200, 1000}});
    rj_sample_put(&exposition.sink, "b_count", "Bs.", 1);
    assert_string_equal(finish(&text), "# HELP rocketmq_t Ts.\n# TYPE rocketmq_t histogram\n"
                                       "rocketmq_t_bucket{node_id=\"a\",x=\"1\",le=\"0.2\"} 2\n"
                                       "rocketmq_t_bucket{node_id=\"a\",x=\"1\",le=\"1.0\"} 2\n"
                                       "rocketmq_t_bucket{node_id=\"a\",x=\"1\",le=\"+Inf\"} 3\n"
                                       "rocketmq_t_sum{node_id=\"a\",x=\"1\"} 3.4\n"
                                       "rocketmq_t_count{node_id=\"a\",x=\"1\"} 3\n"
                                       "# HELP b_count Bs.\n# TYPE b_count gauge\nb_count 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(each_family_is_introduced_once),
        fresh_test(a_label_stays_text),
        fresh_test(values_keep_their_digits),
        fresh_test(a_histogram_is_one_family_and_rocketmqs_names_get_the_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
