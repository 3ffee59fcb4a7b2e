#include "codec/base/spelling.h"

#include <ctype.h>

static bool same(uint8_t one, uint8_t other)
{
    return tolower(one) == tolower(other);
}

unsigned rj_spelling_distance(struct rj_slice a, struct rj_slice b)
{
    a.len = rj_min(a.len, RJ_SPELLING_BYTES);
    b.len = rj_min(b.len, RJ_SPELLING_BYTES);
    /* For the first i bytes of `a` and the first j of `b`. */
    uint8_t cost[RJ_SPELLING_BYTES + 1][RJ_SPELLING_BYTES + 1];
    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            uint64_t least = i + j;
            if (i > 0 && j > 0) {
                least = rj_min(rj_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same(a.data[i - 1], b.data[j - 1]));
            }
            if (i > 1 && j > 1 && same(a.data[i - 1], b.data[j - 2]) &&
                same(a.data[i - 2], b.data[j - 1])) {
                least = rj_min(least, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a.len][b.len];
}
