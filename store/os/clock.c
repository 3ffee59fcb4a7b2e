#include "store/os/clock.h"

#include <time.h>

#define NAP_NS (2 * RJ_NS_PER_MS)

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    (void)clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * RJ_NS_PER_S + (uint64_t)now.tv_nsec;
}

struct rj_time rj_clock_read(void)
{
    return (struct rj_time){
        .mono_ns = read_ns(CLOCK_MONOTONIC),
        .wall_ms = read_ns(CLOCK_REALTIME) / RJ_NS_PER_MS,
    };
}

uint64_t rj_clock_mono_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

bool rj_clock_wait_before(pthread_cond_t *changed, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = {.tv_sec = (time_t)(deadline_ns / RJ_NS_PER_S),
                                .tv_nsec = (long)(deadline_ns % RJ_NS_PER_S)};
    return pthread_cond_clockwait(changed, lock, CLOCK_MONOTONIC, &deadline) == 0;
}

bool rj_clock_nap_before(uint64_t deadline_ns)
{
    if (read_ns(CLOCK_MONOTONIC) >= deadline_ns) {
        return false;
    }
    (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    return true;
}
