#include "tests/simulation/history.h"

void history_begin(struct history *history, uint64_t value)
{
    history_acknowledge(history, history_try(history, value));
}

size_t history_try(struct history *history, uint64_t value)
{
    struct attempt attempt = {value, moment_now(), RJ_NEVER, RJ_NEVER};
    PUSH(&history->attempts, attempt);
    return history->attempts.count - 1;
}

void history_acknowledge(struct history *history, size_t attempt)
{
    struct attempt *later = &history->attempts.items[attempt];
    later->ended = moment_now().tick;
    for (struct attempt *earlier = history->attempts.items; earlier < later; earlier++) {
        /* One without an answer can still take effect, until the broker stops. */
        if (earlier->ended < later->began.tick || earlier->began.run < later->began.run) {
            earlier->superseded = rj_min(earlier->superseded, later->ended);
        }
    }
}

void history_refuse(struct history *history, size_t attempt)
{
    history->attempts.items[attempt].superseded = 0;
}

bool history_allows(const struct history *history, uint64_t value, struct moment read_began)
{
    for (size_t i = history->attempts.count; i-- > 0;) {
        const struct attempt *attempt = &history->attempts.items[i];
        if (attempt->value == value && attempt->superseded > read_began.tick) {
            return true;
        }
    }
    return false;
}
