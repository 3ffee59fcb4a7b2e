#include "codec/web/websocket.h"

#include "tests/codec/support.h"

#define NO_MASK "\0\0\0\0"

static void put_masked(struct rj_builder *wire, struct rj_slice payload, uint32_t key)
{
    uint8_t head[RJ_WEBSOCKET_MAX_HEAD_BYTES];
    uint8_t mask[sizeof key];
    size_t head_bytes = rj_websocket_head(RJ_WEBSOCKET_BINARY, payload.len, head).len;
    head[1] |= 0x80;
    rj_store_be32(mask, key);
    rj_builder_put(wire, rj_slice_of(head, head_bytes));
    rj_builder_put(wire, rj_slice_of(mask, sizeof mask));
    for (size_t i = 0; i < payload.len; i++) {
        rj_builder_u8(wire, payload.data[i] ^ mask[i % sizeof mask]);
    }
}

static void payloads_are_unmasked_in_place_however_they_are_cut(struct rj_random *random)
{
    static const size_t sizes[] = {0, 1, 15, 16, 17, 125, 126, 1000, 65535, 65536};
    struct rj_builder sent = rj_builder_growing();
    struct rj_builder wire = rj_builder_growing();
    for (int frame = 0; frame < 4; frame++) {
        size_t start = sent.len;
        for (size_t left = sizes[rj_random_below(random, RJ_COUNT_OF(sizes))]; left > 0; left--) {
            rj_builder_u8(&sent, (uint8_t)rj_random_next(random));
        }
        put_masked(&wire, rj_slice_after(rj_builder_slice(&sent), start),
                   (uint32_t)rj_random_next(random));
    }
    struct rj_websocket_reader reader = {0};
    struct rj_builder got = rj_builder_growing();
    unsigned frames = 0;
    uint64_t most_bytes = UINT64_C(4) << rj_random_below(random, 16);
    for (size_t at = 0, bytes = 0; at < wire.len; at += bytes) {
        bytes = rj_min(1 + rj_random_below(random, most_bytes), wire.len - at);
        struct rj_slice rest = rj_slice_of(wire.data + at, bytes);
        struct rj_slice piece;
        enum rj_err err = RJ_OK;
        while ((err = rj_websocket_read(&reader, &rest, wire.data + at, &piece)) == RJ_OK) {
            rj_builder_put(&got, piece);
            frames += reader.left_bytes == 0;
        }
        assert_err(err, RJ_ERR_WAIT);
        assert_int_equal(rest.len, 0);
    }
    assert_int_equal(frames, 4);
    assert_true(rj_slice_equal(rj_builder_slice(&got), rj_builder_slice(&sent)));
    rj_builder_fini(&got);
    rj_builder_fini(&wire);
    rj_builder_fini(&sent);
}

/* The first three are the examples of RFC 6455, 5.7. */
static void a_head_has_the_shortest_form_of_its_length(void **state)
{
    (void)state;
    uint8_t head[RJ_WEBSOCKET_MAX_HEAD_BYTES];
    assert_text(rj_websocket_head(RJ_WEBSOCKET_TEXT, 5, head), "\x81\x05");
    assert_text(rj_websocket_head(RJ_WEBSOCKET_BINARY, 256, head), "\x82\x7e\x01\0");
    assert_text(rj_websocket_head(RJ_WEBSOCKET_BINARY, 65536, head), "\x82\x7f\0\0\0\0\0\1\0\0");
    assert_text(rj_websocket_head(RJ_WEBSOCKET_PONG, 125, head), "\x8a\x7d");
    assert_text(rj_websocket_head(RJ_WEBSOCKET_TEXT, 126, head), "\x81\x7e\0\x7e");
    assert_text(rj_websocket_head(RJ_WEBSOCKET_TEXT, 65535, head), "\x81\x7e\xff\xff");
}

static void a_length_against_the_rules_is_refused(void **state)
{
    (void)state;
    const struct rj_slice heads[] = {
        RJ_LITERAL("\x81\xfe\0\x7d" NO_MASK),
        RJ_LITERAL("\x81\xff\0\0\0\0\0\0\xff\xff" NO_MASK),
        RJ_LITERAL("\x81\xff\x80\0\0\0\0\0\0\0" NO_MASK),
        RJ_LITERAL("\x89\xfe\0\x7e" NO_MASK),
    };
    for (size_t i = 0; i < RJ_COUNT_OF(heads); i++) {
        struct rj_websocket_reader reader = {0};
        uint8_t *wire = isolated(heads[i]);
        struct rj_slice rest = rj_slice_of(wire, heads[i].len);
        struct rj_slice piece;
        assert_err(rj_websocket_read(&reader, &rest, wire, &piece), RJ_ERR_MALFORMED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(payloads_are_unmasked_in_place_however_they_are_cut, 60),
        cmocka_unit_test(a_head_has_the_shortest_form_of_its_length),
        cmocka_unit_test(a_length_against_the_rules_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
