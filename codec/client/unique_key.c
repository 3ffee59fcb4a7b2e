/* Java's keys have the milliseconds since the start of the month in bytes 10 to 13, and its tools
 * search for a key only from that time on. They count the month in their own time zone, so ours
 * states a time that is early enough for any. */
#include "codec/client/unique_key.h"

#include "codec/base/endian.h"

#define DAY_MS (UINT64_C(24) * 60 * 60 * 1000)

static uint64_t ms_into_month(uint64_t wall_ms)
{
    /* Counted in years that begin in March, from 1 March 1600, so that leap days come last. */
    uint64_t of_era = (wall_ms / DAY_MS + 135080) % 146097;
    uint64_t year = (of_era - of_era / 1460 + of_era / 36524 - of_era / 146096) / 365;
    uint64_t of_year = of_era - (365 * year + year / 4 - year / 100);
    uint64_t month = (5 * of_year + 2) / 153;
    return (of_year - (153 * month + 2) / 5) * DAY_MS + wall_ms % DAY_MS;
}

void rj_unique_key_make(uint8_t to[RJ_UNIQUE_KEY_BYTES], uint64_t seed, uint64_t sequence,
                        uint64_t wall_ms)
{
    uint8_t key[RJ_UNIQUE_KEY_BYTES / 2];
    rj_store_be64(key, seed + (sequence >> 32));
    rj_store_be16(key + 8, (uint16_t)(sequence >> 16));
    rj_store_be32(key + 10, (uint32_t)(rj_max(ms_into_month(wall_ms), DAY_MS / 2) - DAY_MS / 2));
    rj_store_be16(key + 14, (uint16_t)sequence);
    for (size_t i = 0; i < sizeof key; i++) {
        to[2 * i] = (uint8_t) "0123456789ABCDEF"[key[i] >> 4];
        to[2 * i + 1] = (uint8_t) "0123456789ABCDEF"[key[i] & 0xf];
    }
}
