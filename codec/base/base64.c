#include "codec/base/base64.h"

#define DIGITS 64

static const char digits_of[][DIGITS + 1] = {
    [RJ_BASE64_STANDARD] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    [RJ_BASE64_URL_SAFE] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
};

static inline void write_group(uint8_t to[4], const uint8_t plain[3], const char *digits)
{
    uint32_t bits = (uint32_t)plain[0] << 16 | (uint32_t)plain[1] << 8 | plain[2];
    to[0] = (uint8_t)digits[bits >> 18];
    to[1] = (uint8_t)digits[bits >> 12 & 63];
    to[2] = (uint8_t)digits[bits >> 6 & 63];
    to[3] = (uint8_t)digits[bits & 63];
}

void rj_base64_put(struct rj_builder *out, struct rj_slice plain, enum rj_base64_alphabet alphabet)
{
    uint8_t *to = plain.len > 0 ? rj_builder_extend(out, rj_base64_bytes(plain.len)) : NULL;
    if (to == NULL) {
        return;
    }
    for (; plain.len >= 3; plain = rj_slice_after(plain, 3), to += 4) {
        write_group(to, plain.data, digits_of[alphabet]);
    }
    if (plain.len > 0) {
        uint8_t last[3] = {plain.data[0], plain.len > 1 ? plain.data[1] : 0};
        write_group(to, last, digits_of[alphabet]);
        memset(to + plain.len + 1, '=', 3 - plain.len);
    }
}

bool rj_base64_read(struct rj_builder *out, struct rj_slice text, enum rj_base64_alphabet alphabet)
{
    const char *digits = digits_of[alphabet];
    uint32_t bits = 0;
    unsigned count = 0;
    while (text.len > 0 && text.data[text.len - 1] == '=') {
        text.len--;
    }
    for (size_t i = 0; i < text.len && !out->failed; i++) {
        const char *found = memchr(digits, text.data[i], DIGITS);
        if (found == NULL) {
            return false;
        }
        bits = (bits & 0xff) << 6 | (uint32_t)(found - digits);
        if ((count += 6) >= 8) {
            count -= 8;
            rj_builder_u8(out, (uint8_t)(bits >> count));
        }
    }
    return !out->failed;
}
