#include "codec/rocketmq/recall.h"

#include "codec/base/base64.h"
#include "codec/base/number.h"

#define TICKET_DIGITS ((size_t)16 * RJ_RECALL_TICKET_WORDS)

void rj_recall_handle_encode(struct rj_builder *out, const struct rj_recall_handle *handle)
{
    uint8_t memory[RJ_RECALL_TEXT_BYTES];
    struct rj_builder text = rj_builder_over(memory, sizeof memory);
    uint8_t time[RJ_NUMBER_MAX_BYTES];
    const struct rj_slice words[] = {
        RJ_LITERAL("v1"), handle->topic, handle->broker,
        rj_slice_of(time, rj_number_format_i64(time, handle->deliver_at_ms)), handle->key};
    for (size_t i = 0; i < RJ_COUNT_OF(words); i++) {
        rj_builder_put(&text, words[i]);
        rj_builder_u8(&text, ' ');
    }
    for (size_t i = 0; i < TICKET_DIGITS; i++) {
        rj_builder_u8(
            &text, (uint8_t) "0123456789abcdef"[handle->ticket[i / 16] >> (60 - i % 16 * 4) & 15]);
    }
    rj_base64_put(out, rj_builder_slice(&text), RJ_BASE64_URL_SAFE);
}

enum rj_err rj_recall_handle_decode(struct rj_slice text, uint8_t memory[RJ_RECALL_TEXT_BYTES],
                                    struct rj_recall_handle *out)
{
    struct rj_builder plain = rj_builder_over(memory, RJ_RECALL_TEXT_BYTES);
    if (!rj_base64_read(&plain, text, RJ_BASE64_URL_SAFE)) {
        return RJ_ERR_MALFORMED;
    }
    struct rj_slice rest = rj_builder_slice(&plain);
    struct rj_slice version = rj_slice_cut(&rest, ' ');
    *out = (struct rj_recall_handle){.topic = rj_slice_cut(&rest, ' ')};
    out->broker = rj_slice_cut(&rest, ' ');
    if (!rj_slice_equal(version, RJ_LITERAL("v1")) ||
        !rj_number_parse_i64(rj_slice_cut(&rest, ' '), &out->deliver_at_ms) ||
        rest.len <= TICKET_DIGITS) {
        return RJ_ERR_MALFORMED;
    }
    out->key = rj_slice_of(rest.data, rest.len - TICKET_DIGITS - 1);
    for (size_t i = 0; i < TICKET_DIGITS; i++) {
        int digit = rj_number_hex_digit(rest.data[out->key.len + 1 + i]);
        if (digit < 0) {
            return RJ_ERR_MALFORMED;
        }
        out->ticket[i / 16] = out->ticket[i / 16] << 4 | (unsigned)digit;
    }
    return RJ_OK;
}
