#include "tests/control/support.h"

static void the_default_budget_grows_with_the_roles(void **state)
{
    (void)state;
    assert_ok(make_plan("cores.io=0"));
    assert_int_equal(plan.budget_bytes, 512 * RJ_MIB);
    assert_int_equal(plan.store.buffer_bytes, 64 * RJ_MIB);
    assert_int_equal(plan.store.cache_bytes, 64 * RJ_MIB);
    assert_ok(make_plan("cores.io=0,1\ncores.dispatch=0,1,1"));
    assert_int_equal(plan.budget_bytes, (144 + 2 * 168 + 3 * 200) * RJ_MIB);
    assert_int_equal(plan.store.cache_bytes, 64 * RJ_MIB);
}

static void too_small_a_budget_names_the_least(void **state)
{
    (void)state;
    assert_refused(make_plan("cores.io=0\nmemory.budget=207M"),
                   "test.conf:2: memory.budget: too small; 1 I/O and 1 dispatch roles need at "
                   "least 208MiB");
    assert_refused(make_plan("cores.io=0\nmemory.budget=384"), "at least 208MiB");
    assert_ok(make_plan("cores.io=0\nmemory.budget=208M"));
}

static void connections_and_the_budget_follow_each_other(void **state)
{
    (void)state;
    assert_ok(make_plan("cores.io=0"));
    assert_int_equal(plan.connection_room, 12288);
    assert_ok(make_plan("cores.io=0\nmemory.budget=208M"));
    assert_int_equal(plan.dataplane.admission.max_connections, 1024);
    assert_ok(make_plan("cores.io=0\nnet.max_connections=512000"));
    assert_int_equal(plan.budget_bytes, (512 - 24 + 1000) * RJ_MIB);
    assert_refused(make_plan("cores.io=0\nnet.max_connections=512000\nmemory.budget=1G"),
                   "at least 1206MiB for this net.max_connections");
    assert_ok(make_plan("cores.io=0\ntls.certificate=broker.pem"));
    assert_int_equal(plan.connection_room, 12288);
    assert_int_equal(plan.budget_bytes, (512 - 24 + 768) * RJ_MIB);
}

static void assert_division_holds(unsigned io, unsigned dispatchers, uint64_t budget_mib)
{
    plan.io_count = io;
    plan.store.shard_count = dispatchers;
    config.memory_budget = budget_mib * RJ_MIB;
    assert_ok(rj_plan_memory(&config, &plan));

    const struct rj_store_settings *store = &plan.store;
    const struct rj_dataplane_settings *dataplane = &plan.dataplane;
    assert_int_equal(__builtin_popcountll(store->buffer_bytes), 1);
    assert_true(store->buffer_bytes >= 32 * RJ_MIB && store->cache_bytes >= 16 * RJ_MIB);
    assert_true(dataplane->receive_bytes >= 4 * RJ_MIB && dataplane->io_pool_bytes >= 32 * RJ_MIB);
    assert_true(dataplane->reply_pool_bytes >= 16 * RJ_MIB && dataplane->max_requests >= 4096);
    uint64_t each_io = dataplane->receive_bytes + 2 * dataplane->io_pool_bytes +
                       2 * RJ_KIB * dataplane->max_subscribers + dataplane->max_requests * RJ_KIB;
    uint64_t each_dispatcher =
        store->cache_bytes + store->index_bytes + store->queue_bytes + dataplane->reply_pool_bytes;
    uint64_t given = plan.eal_bytes + store->buffer_bytes + store->catalog_bytes +
                     dataplane->member_bytes + plan.connection_room * 2 * RJ_KIB + io * each_io +
                     dispatchers * each_dispatcher;
    assert_in_range(budget_mib - given / RJ_MIB, 40, 40 + dispatchers - 1);
}

static void every_budget_is_spent_and_meets_the_least_sizes(void **state)
{
    (void)state;
    for (unsigned io = 1; io <= RJ_MAX_CORES; io *= 4) {
        for (unsigned dispatchers = 1; dispatchers <= RJ_MAX_SHARDS; dispatchers += 9) {
            for (uint64_t mib = 84 + 76 * io + 48 * dispatchers; mib <= RJ_MIB; mib += mib / 50) {
                assert_division_holds(io, dispatchers, mib);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(the_default_budget_grows_with_the_roles),
        fresh_test(too_small_a_budget_names_the_least),
        fresh_test(connections_and_the_budget_follow_each_other),
        fresh_test(every_budget_is_spent_and_meets_the_least_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
