#include "store/base/directory.h"

#include <stdlib.h>

#include "codec/base/random.h"
#include "tests/support/test.h"

#define KEYS 500

struct thing {
    struct rj_listing listing;
    uint32_t key;
    unsigned visits;
};

static struct rj_rcu *rcu;
static struct rj_directory directory;
/* Two for each key, so that one can replace the other. */
static struct thing things[KEYS][2];

static void begin(void)
{
    assert_ok(rj_rcu_create(&rcu));
    rj_directory_init(&directory, rcu, 7);
    for (uint32_t i = 0; i < 2 * KEYS; i++) {
        struct thing *thing = &things[i / 2][i % 2];
        *thing = (struct thing){{.key = rj_slice_of(&thing->key, sizeof thing->key)}, i / 2, 0};
    }
}

static void end(void)
{
    rj_directory_fini(&directory);
    rj_rcu_destroy(rcu);
}

static void it_agrees_with_a_model_through_puts_replacements_and_removals(void **state)
{
    (void)state;
    struct rj_listing *model[KEYS] = {0};
    struct rj_random random = {1};
    begin();
    for (unsigned i = 0; i < 50000; i++) {
        uint32_t key = (uint32_t)rj_random_below(&random, KEYS);
        struct rj_listing *listing = &things[key][rj_random_below(&random, 2)].listing;
        assert_ptr_equal(rj_directory_find(&directory, listing->key), model[key]);
        if (i == 0 || rj_random_below(&random, 2)) {
            assert_ok(rj_directory_put(&directory, listing));
            model[key] = listing;
        } else {
            rj_directory_remove(&directory, listing);
            model[key] = model[key] == listing ? NULL : model[key];
        }
        rj_rcu_reclaim(rcu);
    }
    size_t count = 0;
    for (size_t key = 0; key < KEYS; key++) {
        count += model[key] != NULL;
    }
    assert_int_equal(directory.count, count);
    end();
}

static void a_walk_meets_each_key_once_while_the_table_is_rebuilt_under_it(void **state)
{
    (void)state;
    begin();
    for (size_t key = 0; key < 20; key++) {
        assert_ok(rj_directory_put(&directory, &things[key][0].listing));
    }
    rj_rcu_online(rcu, 1);
    struct rj_directory_walk walk = {0};
    size_t added = 20;
    for (struct rj_listing *listing; (listing = rj_directory_next(&directory, &walk)) != NULL;) {
        RJ_CONTAINER_OF(listing, struct thing, listing)->visits++;
        for (size_t until = rj_min(added + 30, KEYS); added < until; added++) {
            assert_ok(rj_directory_put(&directory, &things[added][0].listing));
        }
        rj_rcu_reclaim(rcu);
    }
    rj_rcu_offline(rcu, 1);
    for (size_t key = 0; key < 20; key++) {
        assert_int_equal(things[key][0].visits, 1);
    }
    end();
}

static void count_visit(void *context, struct rj_listing *listing)
{
    (void)context;
    RJ_CONTAINER_OF(listing, struct thing, listing)->visits++;
}

static void a_sweep_meets_each_key_once_while_the_table_grows_and_shrinks(void **state)
{
    (void)state;
    enum {
        LASTING = 20
    };
    begin();
    for (size_t key = 0; key < LASTING; key++) {
        assert_ok(rj_directory_put(&directory, &things[key][0].listing));
    }
    struct rj_directory_sweep sweep = {0};
    for (unsigned round = 0; !sweep.over; round++) {
        rj_directory_sweep(&directory, &sweep, count_visit, NULL);
        /* Keys that all stay make it grow, and keys that come and go make it shrink. */
        for (size_t key = LASTING; key < KEYS; key++) {
            assert_ok(rj_directory_put(&directory, &things[key][0].listing));
            if (round % 8 != 0) {
                rj_directory_remove(&directory, &things[key][0].listing);
            }
        }
        rj_rcu_reclaim(rcu);
    }
    for (size_t key = 0; key < LASTING; key++) {
        assert_int_equal(things[key][0].visits, 1);
    }
    end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_model_through_puts_replacements_and_removals),
        cmocka_unit_test(a_walk_meets_each_key_once_while_the_table_is_rebuilt_under_it),
        cmocka_unit_test(a_sweep_meets_each_key_once_while_the_table_grows_and_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
