/* What the process asks of the kernel for itself: limits, CPUs and threads. Failures are reported.
 */
#pragma once
#include <pthread.h>
#include <semaphore.h>

#include "control/plan/plan.h"

/* Raises the limit on open files as far as it goes, and reads it and the affinity mask. */
RJ_MUST_USE enum rj_err rj_host_prepare(struct rj_host *host);

/* Confines the calling thread, and so the threads that it goes on to start. */
RJ_MUST_USE enum rj_err rj_host_pin(const cpu_set_t *cpus);

/* From now on the calling thread gets the CPU and the disk only when no other wants them. */
void rj_host_yield_to_all(void);

/* The same as the next, for a thread without which the broker could not even drain. After a failure
 * the process ends as a crash would, which the store is built for. */
pthread_t rj_host_need_thread(const char *name, const cpu_set_t *cpus, void *(*body)(void *),
                              void *argument);
/* Starts a thread that runs on `cpus` from its first instruction. `name` has at most 15 bytes. */
RJ_MUST_USE enum rj_err rj_host_start_thread(const char *name, const cpu_set_t *cpus,
                                             void *(*body)(void *), void *argument, pthread_t *out);

/* Waits until `count` threads have each posted `tried`, but for a second at most: a start does not
 * hang on servers that are down. */
void rj_host_await_first_tries(sem_t *tried, unsigned count);
