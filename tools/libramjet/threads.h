/* The library's use of POSIX threads. */
#pragma once
#include <pthread.h>

#include "codec/base/basics.h"

/* Starts a thread that takes none of the application's signals. Returns an errno value. */
int rj_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* The deadline that is `timeout_ms` from now, or RJ_NEVER for a negative one. */
uint64_t rj_deadline_in(int timeout_ms);

/* Waits on the monotonic clock. False once the deadline has passed. */
bool rj_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

/* Lets one thread wait for one event. It may be destroyed as soon as the wait is over. */
struct rj_latch {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    bool open;
};

#define RJ_LATCH_INIT                                              \
    {                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false \
    }

void rj_latch_open(struct rj_latch *latch);
/* Also destroys it. */
void rj_latch_wait(struct rj_latch *latch);
