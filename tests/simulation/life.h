/* One seed: a broker that begins on an empty disk, works and crashes again and again, and in the
 * end delivers all that it owes. */
#pragma once
#include <stdint.h>

#define CUTS_PER_SEED 10

/* Gives a hash of all that the clients received, and when. A broken promise ends the process. */
uint64_t live(uint64_t seed);
