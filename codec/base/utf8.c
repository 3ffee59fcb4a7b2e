#include "codec/base/utf8.h"

#include "codec/base/endian.h"

size_t rj_utf8_read(struct rj_slice text, uint32_t *point)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t lead = text.data[0];
    *point = lead;
    if (lead < 0x80) {
        return 1;
    }
    size_t bytes = 2 + (size_t)(lead >= 0xe0) + (lead >= 0xf0);
    if (lead < 0xc0 || lead > 0xf4 || bytes > text.len) {
        return 0;
    }
    *point &= 0x7fU >> bytes;
    for (size_t i = 1; i < bytes; i++) {
        if ((text.data[i] & 0xc0) != 0x80) {
            return 0;
        }
        *point = *point << 6 | (text.data[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= least[bytes] && *point <= 0x10ffff && !surrogate ? bytes : 0;
}

size_t rj_utf8_valid_bytes(struct rj_slice text)
{
    size_t at = 0;
    uint32_t point = 0;
    for (size_t bytes = 1; at < text.len && bytes > 0; at += bytes) {
        bool plain = text.len - at >= 8 &&
                     (rj_load_le64(text.data + at) & UINT64_C(0x8080808080808080)) == 0;
        bytes = plain ? 8 : rj_utf8_read(rj_slice_after(text, at), &point);
    }
    return at;
}

bool rj_utf8_check_piece(struct rj_utf8_check *check, struct rj_slice piece, bool is_last)
{
    while (piece.len > 0 && check->cut_bytes < RJ_UTF8_MAX_BYTES) {
        if (check->cut_bytes == 0 &&
            (piece = rj_slice_after(piece, rj_utf8_valid_bytes(piece))).len == 0) {
            break;
        }
        check->cut[check->cut_bytes++] = piece.data[0];
        piece = rj_slice_after(piece, 1);
        uint32_t point = 0;
        if (rj_utf8_read(rj_slice_of(check->cut, check->cut_bytes), &point) > 0) {
            check->cut_bytes = 0;
        }
    }
    return check->cut_bytes < (is_last ? 1 : RJ_UTF8_MAX_BYTES);
}

uint8_t *rj_utf8_write(uint8_t *to, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned tail = (unsigned)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (uint8_t)(leads[tail] | point >> 6 * tail);
    while (tail-- != 0) {
        *to++ = 0x80 | (point >> 6 * tail & 0x3f);
    }
    return to;
}
