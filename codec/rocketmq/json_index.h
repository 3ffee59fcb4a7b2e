/* Finds the quotes and escapes of a JSON header with vector instructions. Private to the codec and
 * its tests. */
#pragma once
#include "codec/base/basics.h"

/* Each needs more of the processor than the one before. */
enum rj_scanner {
    RJ_SCANNER_PORTABLE,
    RJ_SCANNER_AVX2,
    RJ_SCANNER_AVX512,
};

#define RJ_JSON_INDEX_MAX_QUOTES 192
/* Each property of a message brings two. */
#define RJ_JSON_INDEX_MAX_ESCAPES 4096
#define RJ_JSON_INDEX_BLOCK_BYTES 64
/* Follows the last escape, and lies past every offset. */
#define RJ_JSON_INDEX_END UINT16_MAX

/* Offsets in the frame, in order. The lists have room for one block's marks beyond the limit. */
struct rj_json_index {
    uint16_t quotes[RJ_JSON_INDEX_MAX_QUOTES + RJ_JSON_INDEX_BLOCK_BYTES]; /* Unescaped ones. */
    uint16_t escapes[RJ_JSON_INDEX_MAX_ESCAPES + RJ_JSON_INDEX_BLOCK_BYTES];
    size_t quote_count;
    size_t escape_count;
};

/* The best that this processor runs. */
static inline enum rj_scanner rj_scanner_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
        return __builtin_cpu_supports("avx512vbmi2") ? RJ_SCANNER_AVX512 : RJ_SCANNER_AVX2;
    }
#endif
    return RJ_SCANNER_PORTABLE;
}

/* Indexes the frame from `at` up to `end`, and reads nothing at or past `end`. It declines, with
 * false, text that is too short or too long, or has too many marks. */
bool rj_json_index_build(enum rj_scanner scanner, const uint8_t *frame, size_t at, size_t end,
                         struct rj_json_index *out);
