#include "codec/base/compression.h"

#include "codec/base/random.h"
#include "tests/support/test.h"

#define PLAIN_BYTES 200000

static uint8_t plain[PLAIN_BYTES];

static enum rj_err inflate(enum rj_compression kind, struct rj_slice packed, size_t max_bytes)
{
    struct rj_builder out = rj_builder_growing();
    enum rj_err err = rj_decompress(kind, packed, max_bytes, &out);
    assert_true(out.len <= max_bytes);
    if (err == RJ_OK) {
        assert_true(rj_slice_equal(rj_builder_slice(&out), rj_slice_of(plain, sizeof plain)));
    }
    rj_builder_fini(&out);
    return err;
}

static void only_a_whole_stream_within_the_limit_inflates(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof plain; i++) {
        plain[i] = (uint8_t)rj_mix(i / 16 % 1000);
    }
    for (enum rj_compression kind = 0; kind <= RJ_COMPRESSION_ZSTD; kind++) {
        struct rj_builder packed = rj_builder_growing();
        assert_ok(rj_compress(kind, rj_slice_of(plain, sizeof plain), &packed));
        assert_true(packed.len < sizeof plain / 2);
        assert_ok(inflate(kind, rj_builder_slice(&packed), sizeof plain));
        assert_int_equal(inflate(kind, rj_builder_slice(&packed), sizeof plain - 1),
                         RJ_ERR_TOO_LARGE);
        const size_t cuts[] = {0, 1, packed.len / 2, packed.len - 1};
        for (size_t i = 0; i < RJ_COUNT_OF(cuts); i++) {
            assert_int_equal(inflate(kind, rj_slice_of(packed.data, cuts[i]), sizeof plain),
                             RJ_ERR_MALFORMED);
        }
        rj_builder_u8(&packed, 0);
        assert_int_equal(inflate(kind, rj_builder_slice(&packed), sizeof plain), RJ_ERR_MALFORMED);
        rj_builder_fini(&packed);
    }
}

static void bodies_of_any_size_and_kind_come_back_from_zlib(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 7, 4096, 65535, 65536, PLAIN_BYTES};
    for (uint64_t noisy = 0; noisy < 2; noisy++) {
        for (size_t i = 0; i < sizeof plain; i++) {
            plain[i] = (uint8_t)rj_mix(i * noisy);
        }
        for (size_t i = 0; i < RJ_COUNT_OF(sizes); i++) {
            struct rj_slice body = rj_slice_of(plain, sizes[i]);
            struct rj_builder packed = rj_builder_growing();
            struct rj_builder back = rj_builder_growing();
            assert_ok(rj_compress(RJ_COMPRESSION_ZLIB, body, &packed));
            assert_ok(
                rj_decompress(RJ_COMPRESSION_ZLIB, rj_builder_slice(&packed), sizeof plain, &back));
            assert_true(rj_slice_equal(rj_builder_slice(&back), body));
            rj_builder_fini(&back);
            rj_builder_fini(&packed);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_stream_within_the_limit_inflates),
        cmocka_unit_test(bodies_of_any_size_and_kind_come_back_from_zlib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
