/* One seed of a replica group: its members begin on empty disks, work through faults of every kind,
 * and in the end heal and deliver all that they owe. */
#pragma once
#include <stdint.h>

/* Gives a hash of all that the clients received, and when. A broken promise ends the process. */
uint64_t live_in_group(uint64_t seed);
