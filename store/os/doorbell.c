#include "store/os/doorbell.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "store/os/report.h"

enum rj_err rj_doorbell_init(struct rj_doorbell *bell)
{
    atomic_init(&bell->state, RJ_DOORBELL_AWAKE);
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell->fd < 0) {
        rj_report(RJ_ERROR, "cannot create an eventfd: %s", strerror(errno));
        return RJ_ERR_SYSTEM;
    }
    return RJ_OK;
}

void rj_doorbell_fini(struct rj_doorbell *bell)
{
    if (bell->fd >= 0) {
        (void)close(bell->fd);
    }
    bell->fd = -1;
}

void rj_doorbell_ring(struct rj_doorbell *bell)
{
    /* Releases the caller's work to the exchange in rj_doorbell_reset. */
    if (atomic_exchange(&bell->state, RJ_DOORBELL_RUNG) == RJ_DOORBELL_ASLEEP) {
        (void)eventfd_write(bell->fd, 1);
    }
}

void rj_doorbell_wait(struct rj_doorbell *bell, int timeout_ms)
{
    (void)rj_doorbell_wait_on(bell, -1, 0, timeout_ms);
}

short rj_doorbell_wait_on(struct rj_doorbell *bell, int fd, short events, int timeout_ms)
{
    struct pollfd watches[] = {{.fd = bell->fd, .events = POLLIN}, {.fd = fd, .events = events}};
    (void)poll(watches, RJ_COUNT_OF(watches), rj_doorbell_try_sleep(bell) ? timeout_ms : 0);
    if (watches[0].revents != 0) {
        eventfd_t rings = 0;
        (void)eventfd_read(bell->fd, &rings);
    }
    return watches[1].revents;
}
