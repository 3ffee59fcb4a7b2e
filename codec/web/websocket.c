#include "codec/web/websocket.h"

#include "codec/base/builder.h"
#include "codec/base/cursor.h"

enum {
    FINAL = 0x80, /* In the first byte, whose other bits are reserved ones and the opcode. */
    MASKED = 0x80,
    LENGTH_IN_16_BITS = 126,
    LENGTH_IN_64_BITS = 127,
};

static bool may_come_next(const struct rj_websocket_reader *reader, unsigned opcode, bool is_final,
                          uint64_t payload_bytes)
{
    switch (opcode) {
    case RJ_WEBSOCKET_CONTINUATION:
        return reader->in_message;
    case RJ_WEBSOCKET_TEXT:
    case RJ_WEBSOCKET_BINARY:
        return !reader->in_message;
    case RJ_WEBSOCKET_CLOSE:
    case RJ_WEBSOCKET_PING:
    case RJ_WEBSOCKET_PONG:
        return is_final && payload_bytes <= RJ_WEBSOCKET_MAX_CONTROL_BYTES;
    default:
        return false;
    }
}

static enum rj_err decode_head(struct rj_websocket_reader *reader, struct rj_cursor *cur)
{
    uint8_t first = rj_cursor_u8(cur);
    uint8_t second = rj_cursor_u8(cur);
    if (!cur->failed && (second & MASKED) == 0) {
        return RJ_ERR_MALFORMED;
    }
    /* A length must have its shortest form. */
    uint64_t bytes = second & ~MASKED;
    uint64_t least_bytes = 0;
    if (bytes == LENGTH_IN_16_BITS) {
        bytes = rj_cursor_be16(cur);
        least_bytes = LENGTH_IN_16_BITS;
    } else if (bytes == LENGTH_IN_64_BITS) {
        bytes = rj_cursor_be64(cur);
        least_bytes = UINT16_MAX + 1;
    }
    if (cur->failed) {
        return RJ_ERR_WAIT;
    }
    unsigned opcode = first & ~FINAL;
    bool is_final = (first & FINAL) != 0;
    if (bytes < least_bytes || bytes > INT64_MAX ||
        !may_come_next(reader, opcode, is_final, bytes)) {
        return RJ_ERR_MALFORMED;
    }
    reader->mask = rj_cursor_le32(cur);
    if (cur->failed) {
        return RJ_ERR_WAIT;
    }
    reader->left_bytes = bytes;
    reader->opcode = opcode;
    reader->is_final = is_final;
    reader->in_message = rj_websocket_is_control(opcode) ? reader->in_message : !is_final;
    return RJ_OK;
}

static enum rj_err read_head(struct rj_websocket_reader *reader, struct rj_slice *rest)
{
    size_t added = rj_min(rest->len, sizeof reader->head - reader->head_bytes);
    (void)rj_slice_copy(reader->head + reader->head_bytes, rj_slice_of(rest->data, added));
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(reader->head, reader->head_bytes + added));
    enum rj_err err = decode_head(reader, &cur);
    *rest = rj_slice_after(*rest, err == RJ_OK ? added - cur.rest.len : added);
    reader->head_bytes = err == RJ_OK ? 0 : (uint8_t)(reader->head_bytes + added);
    return err;
}

/* Returns the mask for the bytes that follow. */
static uint32_t unmask(uint8_t *to, struct rj_slice masked, uint32_t mask)
{
    uint64_t wide = (uint64_t)mask << 32 | mask;
    size_t at = 0;
    for (; at + 2 * sizeof wide <= masked.len; at += 2 * sizeof wide) {
        uint64_t low = rj_load_le64(masked.data + at);
        uint64_t high = rj_load_le64(masked.data + at + sizeof wide);
        rj_store_le64(to + at, low ^ wide);
        rj_store_le64(to + at + sizeof wide, high ^ wide);
    }
    for (; at < masked.len; at++, mask = mask >> 8 | mask << 24) {
        to[at] = masked.data[at] ^ (uint8_t)mask;
    }
    return mask;
}

enum rj_err rj_websocket_read(struct rj_websocket_reader *reader, struct rj_slice *rest,
                              uint8_t *to, struct rj_slice *piece)
{
    if (rest->len == 0) {
        return RJ_ERR_WAIT;
    }
    enum rj_err err = reader->left_bytes == 0 ? read_head(reader, rest) : RJ_OK;
    if (err != RJ_OK) {
        return err;
    }
    *piece = rj_slice_of(to, rj_min(rest->len, reader->left_bytes));
    reader->mask = unmask(to, rj_slice_of(rest->data, piece->len), reader->mask);
    reader->left_bytes -= piece->len;
    *rest = rj_slice_after(*rest, piece->len);
    return RJ_OK;
}

struct rj_slice rj_websocket_head(enum rj_websocket_opcode opcode, uint64_t payload_bytes,
                                  uint8_t memory[RJ_WEBSOCKET_MAX_HEAD_BYTES])
{
    struct rj_builder out = rj_builder_over(memory, RJ_WEBSOCKET_MAX_HEAD_BYTES);
    rj_builder_u8(&out, (uint8_t)(FINAL | (unsigned)opcode));
    if (payload_bytes < LENGTH_IN_16_BITS) {
        rj_builder_u8(&out, (uint8_t)payload_bytes);
    } else if (payload_bytes <= UINT16_MAX) {
        rj_builder_u8(&out, LENGTH_IN_16_BITS);
        rj_builder_be16(&out, (uint16_t)payload_bytes);
    } else {
        rj_builder_u8(&out, LENGTH_IN_64_BITS);
        rj_builder_be64(&out, payload_bytes);
    }
    return rj_builder_slice(&out);
}
