#include "codec/rocketmq/packing.h"

#include "tests/codec/support.h"

#define BODY RJ_LITERAL("a body, a body, a body")

static void assert_both_read(enum rj_compression kind, int32_t sys_flag, enum rj_err expected)
{
    struct rj_builder packed = rj_builder_growing();
    assert_int_equal(rj_compress(kind, BODY, &packed), RJ_OK);
    struct rj_record record = {.sys_flag = sys_flag, .body = rj_builder_slice(&packed)};
    struct rj_builder built = rj_builder_growing();
    struct rj_inflater inflater = {0};
    struct rj_slice plain;
    assert_int_equal(rj_packing_inflate(&record, RJ_KIB, &built), expected);
    assert_int_equal(rj_packing_plain_body(&record, &inflater, &plain), expected);
    if (expected == RJ_OK) {
        assert_true(rj_slice_equal(rj_builder_slice(&built), BODY));
        assert_true(rj_slice_equal(plain, BODY));
    }
    rj_inflater_fini(&inflater);
    rj_builder_fini(&built);
    rj_builder_fini(&packed);
}

static void each_type_has_rocketmqs_number(void **state)
{
    (void)state;
    assert_int_equal(rj_packing_sys_flag(RJ_COMPRESSION_LZ4), 0x101);
    assert_int_equal(rj_packing_sys_flag(RJ_COMPRESSION_ZSTD), 0x201);
    assert_int_equal(rj_packing_sys_flag(RJ_COMPRESSION_ZLIB), 0x301);
    assert_both_read(RJ_COMPRESSION_ZLIB, 0x001, RJ_OK);
    assert_both_read(RJ_COMPRESSION_LZ4, 0x101, RJ_OK);
    assert_both_read(RJ_COMPRESSION_ZSTD, 0x201, RJ_OK);
    assert_both_read(RJ_COMPRESSION_ZLIB, 0x301, RJ_OK);
}

static void no_reader_guesses_at_another_type(void **state)
{
    (void)state;
    for (int32_t sys_flag = 0x401; sys_flag <= 0x701; sys_flag += 0x100) {
        assert_both_read(RJ_COMPRESSION_ZLIB, sys_flag, RJ_ERR_UNSUPPORTED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_has_rocketmqs_number),
        cmocka_unit_test(no_reader_guesses_at_another_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
