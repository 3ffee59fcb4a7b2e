#include "codec/base/inflate.h"

#include <snappy-c.h>

#include "codec/base/compression.h"
#include "tests/support/test.h"

static uint8_t plain[100000];

static void put_snappy(struct rj_builder *out, struct rj_slice part, bool framed)
{
    static char packed[2 * sizeof plain];
    size_t bytes = sizeof packed;
    assert_int_equal(snappy_compress((const char *)part.data, part.len, packed, &bytes), SNAPPY_OK);
    if (framed) {
        rj_builder_be32(out, (uint32_t)bytes);
    }
    rj_builder_put(out, rj_slice_of(packed, bytes));
}

/* One inflater serves them all, so each failure must leave it fit for the next. */
static void assert_inflates(enum rj_codec codec, struct rj_builder *packed)
{
    struct rj_inflater inflater = {0};
    struct rj_slice whole = rj_builder_slice(packed);
    struct rj_slice out;
    assert_int_equal(rj_inflate(&inflater, codec, whole, sizeof plain - 1, &out), RJ_ERR_TOO_LARGE);
    assert_int_equal(
        rj_inflate(&inflater, codec, rj_slice_of(whole.data, whole.len - 1), RJ_MIB, &out),
        RJ_ERR_MALFORMED);
    assert_int_equal(rj_inflate(&inflater, codec, whole, sizeof plain, &out), RJ_OK);
    assert_true(rj_slice_equal(out, rj_slice_of(plain, sizeof plain)));
    rj_builder_put(packed, RJ_LITERAL("and then more"));
    assert_int_equal(rj_inflate(&inflater, codec, rj_builder_slice(packed), RJ_MIB, &out),
                     RJ_ERR_MALFORMED);
    rj_inflater_fini(&inflater);
    rj_builder_fini(packed);
}

static void each_codec_inflates_whole_streams_up_to_the_limit(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof plain; i++) {
        plain[i] = (uint8_t)(i * i >> 9);
    }
    struct rj_slice all = rj_slice_of(plain, sizeof plain);
    struct rj_builder packed = rj_builder_growing();
    assert_int_equal(rj_compress(RJ_COMPRESSION_ZLIB, all, &packed), RJ_OK);
    assert_inflates(RJ_CODEC_ZLIB, &packed);
    assert_int_equal(rj_compress(RJ_COMPRESSION_LZ4, all, &packed), RJ_OK);
    assert_inflates(RJ_CODEC_LZ4, &packed);
    assert_int_equal(rj_compress(RJ_COMPRESSION_ZSTD, all, &packed), RJ_OK);
    assert_inflates(RJ_CODEC_ZSTD, &packed);
    put_snappy(&packed, all, false);
    assert_inflates(RJ_CODEC_SNAPPY, &packed);

    rj_builder_put(&packed, RJ_LITERAL("\x82SNAPPY\0\0\0\0\1\0\0\0\1"));
    put_snappy(&packed, rj_slice_of(plain, 32768), true);
    put_snappy(&packed, rj_slice_after(all, 32768), true);
    assert_inflates(RJ_CODEC_SNAPPY, &packed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_codec_inflates_whole_streams_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
