/* Makes the UNIQ_KEY by which applications know a message. */
#pragma once
#include "codec/base/basics.h"

#define RJ_UNIQUE_KEY_BYTES 32

/* `seed` is random for each producer, and `sequence` counts its messages. No terminator. */
void rj_unique_key_make(uint8_t to[RJ_UNIQUE_KEY_BYTES], uint64_t seed, uint64_t sequence,
                        uint64_t wall_ms);
