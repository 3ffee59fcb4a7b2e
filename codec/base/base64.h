/* Base64 in either alphabet of RFC 4648. */
#pragma once
#include "codec/base/builder.h"

enum rj_base64_alphabet {
    RJ_BASE64_STANDARD,
    RJ_BASE64_URL_SAFE,
};

/* The size of the text for so many bytes. */
static inline size_t rj_base64_bytes(size_t plain_bytes)
{
    return (plain_bytes + 2) / 3 * 4;
}

/* Adds padded text, with no terminator. */
void rj_base64_put(struct rj_builder *out, struct rj_slice plain, enum rj_base64_alphabet alphabet);

/* Adds the bytes that `text`, padded or not, stands for. False if it has a foreign character, or
 * if they do not fit. */
RJ_MUST_USE bool rj_base64_read(struct rj_builder *out, struct rj_slice text,
                                enum rj_base64_alphabet alphabet);
