#include "tools/libramjet/threads.h"

#include <signal.h>

#include "store/os/clock.h"

int rj_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0) {
        (void)pthread_setname_np(*thread, name);
    }
    return error;
}

uint64_t rj_deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? RJ_NEVER : rj_clock_mono_ns() + (uint64_t)timeout_ms * RJ_NS_PER_MS;
}

bool rj_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    if (deadline_ns == RJ_NEVER) {
        return pthread_cond_wait(condition, lock) == 0;
    }
    return rj_clock_wait_before(condition, lock, deadline_ns);
}

void rj_latch_open(struct rj_latch *latch)
{
    pthread_mutex_lock(&latch->lock);
    latch->open = true;
    pthread_cond_signal(&latch->opened);
    pthread_mutex_unlock(&latch->lock);
}

void rj_latch_wait(struct rj_latch *latch)
{
    pthread_mutex_lock(&latch->lock);
    while (!latch->open) {
        pthread_cond_wait(&latch->opened, &latch->lock);
    }
    pthread_mutex_unlock(&latch->lock);
    pthread_cond_destroy(&latch->opened);
    pthread_mutex_destroy(&latch->lock);
}
