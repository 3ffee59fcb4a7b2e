#include "codec/rocketmq/json_index.h"

#ifdef __x86_64__
#include <immintrin.h>

#define BLOCK_BYTES RJ_JSON_INDEX_BLOCK_BYTES
#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX512 __attribute__((target("avx512bw,avx512vbmi2,bmi,bmi2,popcnt")))

/* A bit for each place where the block holds `byte`. */
typedef uint64_t match_fn(const uint8_t *block, char byte);
/* Writes `at` plus the number of each set bit. It may fill a block's worth of places. */
typedef void list_fn(uint16_t *to, uint64_t bits, size_t at);

AVX2 static inline uint64_t match_avx2(const uint8_t *block, char byte)
{
    __m256i wanted = _mm256_set1_epi8(byte);
    __m256i low = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)block), wanted);
    __m256i high = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(block + 32)), wanted);
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

AVX2 static inline void list_avx2(uint16_t *to, uint64_t bits, size_t at)
{
    for (; bits != 0; to += 4) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            /* Volatile, or the compiler packs the four into a vector, which is slower. */
            ((volatile uint16_t *)to)[i] = (uint16_t)(at + _tzcnt_u64(bits));
            bits &= bits - 1;
        }
    }
}

AVX512 static inline uint64_t match_avx512(const uint8_t *block, char byte)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(byte));
}

AVX512 static inline void list_avx512(uint16_t *to, uint64_t bits, size_t at)
{
    const __m512i places = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    __m512i found = _mm512_maskz_compress_epi8(bits, places);
    __m512i base = _mm512_set1_epi16((int16_t)at);
    __m512i low = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(found));
    _mm512_storeu_si512(to, _mm512_add_epi16(low, base));
    if (RJ_UNLIKELY(__builtin_popcountll(bits) > 32)) {
        __m512i high = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(found, 1));
        _mm512_storeu_si512(to + 32, _mm512_add_epi16(high, base));
    }
}

/* Leaves out each backslash that is itself escaped. */
static inline uint64_t escape_starts(uint64_t backslashes, uint64_t first_is_escaped)
{
    if (RJ_LIKELY(((backslashes << 1 | first_is_escaped) & backslashes) == 0)) {
        return backslashes;
    }
    uint64_t starts = 0;
    for (uint64_t rest = backslashes & ~first_is_escaped; rest != 0;) {
        uint64_t lowest = rest & -rest;
        starts |= lowest;
        rest &= ~(lowest | lowest << 1);
    }
    return starts;
}

/* Inlined into each caller, so that `match` and `list` are too. */
RJ_ALWAYS_INLINE static inline bool build(match_fn *match, list_fn *list, const uint8_t *frame,
                                          size_t at, size_t end, struct rj_json_index *out)
{
    size_t quote_count = 0;
    size_t escape_count = 0;
    uint64_t first_is_escaped = 0;
    for (; at < end; at += BLOCK_BYTES) {
        /* The last block moves back to end with the text, and forgets what it sees again. */
        size_t from = rj_min(at, end - BLOCK_BYTES);
        uint64_t quotes = match(frame + from, '"') >> (at - from);
        uint64_t backslashes = match(frame + from, '\\') >> (at - from);
        if ((backslashes | first_is_escaped) != 0) {
            uint64_t starts = escape_starts(backslashes, first_is_escaped);
            quotes &= ~(starts << 1 | first_is_escaped);
            first_is_escaped = starts >> 63;
            list(out->escapes + escape_count, starts, at);
            escape_count += (size_t)__builtin_popcountll(starts);
            if (escape_count > RJ_JSON_INDEX_MAX_ESCAPES) {
                return false;
            }
        }
        list(out->quotes + quote_count, quotes, at);
        quote_count += (size_t)__builtin_popcountll(quotes);
        if (quote_count > RJ_JSON_INDEX_MAX_QUOTES) {
            return false;
        }
    }
    out->quote_count = quote_count;
    out->escape_count = escape_count;
    out->escapes[escape_count] = RJ_JSON_INDEX_END;
    return true;
}

AVX2 static bool build_avx2(const uint8_t *frame, size_t at, size_t end, struct rj_json_index *out)
{
    return build(match_avx2, list_avx2, frame, at, end, out);
}

AVX512 static bool build_avx512(const uint8_t *frame, size_t at, size_t end,
                                struct rj_json_index *out)
{
    return build(match_avx512, list_avx512, frame, at, end, out);
}

bool rj_json_index_build(enum rj_scanner scanner, const uint8_t *frame, size_t at, size_t end,
                         struct rj_json_index *out)
{
    if (end < BLOCK_BYTES || end >= RJ_JSON_INDEX_END) {
        return false;
    }
    return scanner == RJ_SCANNER_AVX512 ? build_avx512(frame, at, end, out)
                                        : build_avx2(frame, at, end, out);
}
#else
bool rj_json_index_build(enum rj_scanner scanner, const uint8_t *frame, size_t at, size_t end,
                         struct rj_json_index *out)
{
    (void)scanner, (void)frame, (void)at, (void)end, (void)out;
    return false;
}
#endif
