#include "tools/libramjet/spares.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define LARGE_BYTES (100 * RJ_KIB)

static void a_large_block_serves_the_next_of_about_its_size(void **state)
{
    (void)state;
    struct rj_spares spares;
    rj_spares_init(&spares, RJ_MIB);
    void *block = rj_spares_take(&spares, LARGE_BYTES);
    const size_t sizes[] = {LARGE_BYTES, LARGE_BYTES + RJ_KIB, LARGE_BYTES - 4 * RJ_KIB};
    for (size_t i = 0; i < RJ_COUNT_OF(sizes); i++) {
        rj_spares_give(&spares, block);
        assert_in_range(spares.bytes, LARGE_BYTES, 2 * LARGE_BYTES);
        assert_ptr_equal(rj_spares_take(&spares, sizes[i]), block);
        assert_int_equal(spares.bytes, 0);
        memset(block, 1, sizes[i]);
    }
    rj_spares_give(&spares, block);
    rj_spares_fini(&spares);
}

static void spares_are_bounded_and_go_as_other_sizes_come(void **state)
{
    (void)state;
    struct rj_spares spares;
    rj_spares_init(&spares, 7 * LARGE_BYTES / 2);
    for (int i = 0; i < 5; i++) {
        rj_spares_give(&spares, malloc(LARGE_BYTES));
    }
    assert_int_equal(spares.bytes / LARGE_BYTES, 3);
    assert_null(rj_spares_take(&spares, 0));
    assert_int_equal(spares.bytes / LARGE_BYTES, 2);
    free(memset(rj_spares_take(&spares, 2 * LARGE_BYTES), 1, 2 * LARGE_BYTES));
    assert_int_equal(spares.bytes / LARGE_BYTES, 1);
    rj_spares_give(&spares, rj_spares_take(&spares, 100));
    assert_int_equal(spares.bytes, 0);
    rj_spares_fini(&spares);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_block_serves_the_next_of_about_its_size),
        cmocka_unit_test(spares_are_bounded_and_go_as_other_sizes_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
