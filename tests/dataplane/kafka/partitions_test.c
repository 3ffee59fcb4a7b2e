#include "dataplane/kafka/cluster/partitions.h"

#include "codec/base/random.h"
#include "tests/dataplane/plans.h"

/* Node 1 never gives up the topic, so the table never ends. */
static void no_news_moves_a_partition_or_gives_a_queue_two(void **state)
{
    (void)state;
    struct rj_random random = {rj_test_setting("RJ_TEST_SEED", 1)};
    print_message("seed %d\n", (int)rj_test_setting("RJ_TEST_SEED", 1));
    struct rj_builder table = rj_builder_growing();
    rj_kafka_table_revise(RJ_LITERAL(""),
                          (struct rj_kafka_holding){.node = 1, .queues = 1, .topic_id = 1}, &table);
    uint32_t most[5] = {0, 1};
    for (uint32_t round = 1; round < 300; round++) {
        struct rj_kafka_holding news = {.node = (uint16_t)(2 + rj_random_next(&random) % 3)};
        news.queues = (uint32_t)(rj_random_next(&random) % (round / 4 + 2));
        news.topic_id = 1 + rj_random_next(&random) % 2;
        most[news.node] = (uint32_t)rj_max(most[news.node], news.queues);
        struct rj_builder next = rj_builder_growing();
        rj_kafka_table_revise(rj_builder_slice(&table), news, &next);
        assert_true(rj_kafka_table_is_sound(rj_builder_slice(&next)));
        uint32_t seen[5] = {0};
        struct rj_kafka_run was;
        struct rj_kafka_run is;
        for (uint32_t i = 0; rj_kafka_table_find(rj_builder_slice(&next), i, &is); i++) {
            assert_int_equal(is.first_queue, seen[is.holding.node]++);
            if (rj_kafka_table_find(rj_builder_slice(&table), i, &was)) {
                assert_int_equal(is.holding.node, was.holding.node);
            }
        }
        assert_memory_equal(seen, most, sizeof seen);
        rj_builder_fini(&table);
        table = next;
    }
    struct rj_builder full = rj_builder_growing();
    rj_kafka_table_revise(
        rj_builder_slice(&table),
        (struct rj_kafka_holding){.node = 2, .queues = RJ_MAX_QUEUES, .topic_id = 1}, &full);
    assert_int_equal(rj_kafka_table_count(rj_builder_slice(&full)), RJ_KAFKA_MAX_PARTITIONS);
    rj_builder_fini(&full);
    rj_builder_fini(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_news_moves_a_partition_or_gives_a_queue_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
