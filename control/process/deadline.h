/* Bounds the time that a stop may take, since a disk that hangs would block it for ever. */
#pragma once
#include <sched.h>

#include "codec/base/basics.h"

/* Call it once. If the process is still there after `timeout_ns`, it says so and exits with a
 * failure, as a crash would, which the store is built for. */
void rj_deadline_start(uint64_t timeout_ns, const cpu_set_t *cpus);
