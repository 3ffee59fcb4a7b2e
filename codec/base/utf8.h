/* Characters to UTF-8 and back. */
#pragma once
#include "codec/base/slice.h"

#define RJ_UTF8_MAX_BYTES 4

/* Reads the character that starts `text`, which is not empty, and returns its size. That is 0 for
 * one that is cut short, overlong, a surrogate or above U+10FFFF. */
size_t rj_utf8_read(struct rj_slice text, uint32_t *point);

/* The size of the longest start of `text` that is valid. */
size_t rj_utf8_valid_bytes(struct rj_slice text);

static inline bool rj_utf8_is_valid(struct rj_slice text)
{
    return rj_utf8_valid_bytes(text) == text.len;
}

/* Checks a text that comes in pieces, which may cut characters. It starts zeroed. */
struct rj_utf8_check {
    uint8_t cut[RJ_UTF8_MAX_BYTES];
    uint8_t cut_bytes;
};
/* False once the text cannot be valid, at most three bytes late. After a valid last piece the check
 * is ready for another text. */
RJ_MUST_USE bool rj_utf8_check_piece(struct rj_utf8_check *check, struct rj_slice piece,
                                     bool is_last);

/* Writes up to RJ_UTF8_MAX_BYTES, and returns their end. */
uint8_t *rj_utf8_write(uint8_t *to, uint32_t point);
