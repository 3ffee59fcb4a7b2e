/* Reads the values that people type. A value's name in the table is its type:
 *
 *   N            a whole number, from 0
 *   SIZE         bytes, with an optional K, M or G
 *   DURATION     as in 500ms, 1.5s or 1h30m
 *   TIME         a date with an optional time and zone, a time of today, or a signed duration
 *   PLACE        now, start, an offset, or a TIME
 *   [BROKER:]ID  a queue
 *   a|b|c        one of these words
 *
 * Any other is text that is not empty. */
#pragma once
#include "codec/base/slice.h"

struct rj_place {
    enum {
        RJ_PLACE_NOW,
        RJ_PLACE_START,
        RJ_PLACE_OFFSET,
        RJ_PLACE_TIME
    } kind;
    int64_t position; /* The offset, or the time in milliseconds. */
};

/* What a text stands for. Times and durations are in milliseconds; a word gives its index. */
struct rj_typed {
    int64_t number;
    struct rj_place place;
};

/* NULL if `text` is of that type, or else what it should be, in scratch memory. */
const char *rj_typed_read(struct rj_slice type, const char *text, int64_t now_ms,
                          struct rj_typed *out);

/* Finds the candidate that is most like a word that somebody mistyped. Start with `word` alone. */
struct rj_guess {
    const char *word;
    const char *best; /* NULL while none is close. */
    size_t distance;
};

void rj_guess_consider(struct rj_guess *guess, const char *candidate);
