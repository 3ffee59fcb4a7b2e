#include "store/os/reactor.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "codec/base/assert.h"
#include "store/os/clock.h"
#include "store/os/report.h"

#define MAX_COMPLETION_SLOTS 16384U
#define MIN_COMPLETION_SLOTS 1024U
#define COMPLETION_SLOTS_PER_SUBMISSION 16U
#define POLL_BATCH 256U
/* The kernel frees a ring, and its share of locked memory, some time after it is closed. */
#define MEMORY_PATIENCE_NS RJ_NS_PER_S

struct rj_reactor {
    struct io_uring ring;
    struct rj_doorbell *bell;
    struct rj_completion bell_rung;
};

static cpu_set_t cpus_at_start;

/* Runs before main, because every thread is pinned by the time that it creates a reactor. */
__attribute__((constructor)) static void remember_cpus(void)
{
    (void)sched_getaffinity(0, sizeof cpus_at_start, &cpus_at_start);
}

/* Recent kernels charge rings to RLIMIT_MEMLOCK, so leave room for a reactor on every CPU. */
static unsigned completion_slots(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t share_bytes = limit.rlim_cur / rj_max(CPU_COUNT(&cpus_at_start), 1);
    unsigned slots = MAX_COMPLETION_SLOTS;
    while (slots > MIN_COMPLETION_SLOTS && 2 * sizeof(struct io_uring_cqe) * slots > share_bytes) {
        slots /= 2;
    }
    return slots;
}

static int open_ring(struct io_uring *ring)
{
    uint64_t deadline_ns = rj_clock_mono_ns() + MEMORY_PATIENCE_NS;
    for (unsigned slots = completion_slots();;) {
        struct io_uring_params params = {
            .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                     IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
            .cq_entries = slots,
        };
        int result =
            io_uring_queue_init_params(slots / COMPLETION_SLOTS_PER_SUBMISSION, ring, &params);
        if (result != -ENOMEM) {
            return result;
        }
        if (slots > MIN_COMPLETION_SLOTS) {
            slots /= 2;
        } else if (!rj_clock_nap_before(deadline_ns)) {
            return result;
        }
    }
}

static enum rj_err explain_failure(int error)
{
    enum rj_err err = RJ_ERR_SYSTEM;
    const char *advice = "";
    if (error == EPERM || error == EACCES) {
        err = RJ_ERR_DENIED;
        advice = "; this host forbids it: set the sysctl kernel.io_uring_disabled to 0, or in a "
                 "container allow io_uring_setup, io_uring_enter and io_uring_register in the "
                 "seccomp profile";
    } else if (error == ENOMEM) {
        err = RJ_ERR_NO_MEMORY;
        advice = "; its rings count as this user's locked memory: raise the limit with ulimit -l, "
                 "or LimitMEMLOCK under systemd";
    } else if (error == EINVAL || error == ENOSYS) {
        err = RJ_ERR_UNSUPPORTED;
        advice = "; Ramjet needs Linux 6.1 or later, with io_uring built in and not filtered out";
    }
    rj_report(RJ_ERROR, "cannot set up io_uring: %s%s", strerror(error), advice);
    return err;
}

/* A multishot poll fires on every write to the eventfd, so its count never has to be read. */
static void watch_bell(struct rj_reactor *reactor)
{
    io_uring_prep_poll_multishot(rj_reactor_stage(reactor, &reactor->bell_rung), reactor->bell->fd,
                                 POLLIN);
}

static void on_bell(struct rj_completion *completion, int32_t result, uint32_t flags)
{
    RJ_ASSERT(result != -EBADF);
    if (!(flags & IORING_CQE_F_MORE)) {
        watch_bell(RJ_CONTAINER_OF(completion, struct rj_reactor, bell_rung));
    }
}

enum rj_err rj_reactor_create(struct rj_doorbell *bell, struct rj_reactor **out)
{
    struct rj_reactor *reactor = calloc(1, sizeof *reactor);
    if (reactor == NULL) {
        rj_report(RJ_ERROR, "cannot set up io_uring: out of memory");
        return RJ_ERR_NO_MEMORY;
    }
    int result = open_ring(&reactor->ring);
    if (result < 0) {
        free(reactor);
        return explain_failure(-result);
    }
    /* The ring works without either. The first saves a look-up in each system call; the second
     * keeps the kernel's workers off the CPUs that the operator withheld from this process. */
    (void)io_uring_register_ring_fd(&reactor->ring);
    (void)io_uring_register_iowq_aff(&reactor->ring, sizeof cpus_at_start, &cpus_at_start);

    reactor->bell = bell;
    reactor->bell_rung.done = on_bell;
    watch_bell(reactor);
    *out = reactor;
    return RJ_OK;
}

void rj_reactor_destroy(struct rj_reactor *reactor)
{
    if (reactor != NULL) {
        io_uring_queue_exit(&reactor->ring);
        free(reactor);
    }
}

struct io_uring *rj_reactor_ring(struct rj_reactor *reactor)
{
    return &reactor->ring;
}

int rj_reactor_register_buffers(struct rj_reactor *reactor, void *ring, unsigned slots,
                                uint16_t group)
{
    uint64_t deadline_ns = rj_clock_mono_ns() + MEMORY_PATIENCE_NS;
    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)ring, .ring_entries = slots, .bgid = group};
    int result = 0;
    do {
        result = io_uring_register_buf_ring(&reactor->ring, &registration, 0);
    } while (result == -ENOMEM && rj_clock_nap_before(deadline_ns));
    return result;
}

/* Passing failures leave the submissions staged. Any other means misuse, or a lost completion. */
static void check_enter(int result)
{
    bool passing = result == -EINTR || result == -ETIME || result == -EAGAIN || result == -EBUSY ||
                   result == -ENOMEM;
    if (RJ_UNLIKELY(result < 0 && !passing)) {
        rj_report(RJ_ERROR, "io_uring_enter failed: %s", strerror(-result));
        abort();
    }
}

struct io_uring_sqe *rj_reactor_stage(struct rj_reactor *reactor, struct rj_completion *completion)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&reactor->ring);
    while (RJ_UNLIKELY(sqe == NULL)) {
        check_enter(io_uring_submit(&reactor->ring));
        sqe = io_uring_get_sqe(&reactor->ring);
    }
    io_uring_sqe_set_data(sqe, completion);
    return sqe;
}

void rj_reactor_cancel(struct rj_reactor *reactor, struct rj_completion *completion)
{
    struct io_uring_sqe *sqe = rj_reactor_stage(reactor, NULL);
    io_uring_prep_cancel(sqe, completion, 0);
    sqe->flags |= IOSQE_CQE_SKIP_SUCCESS;
}

static bool kernel_has_work(const struct io_uring *ring)
{
    return IO_URING_READ_ONCE(*ring->sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);
}

unsigned rj_reactor_poll(struct rj_reactor *reactor)
{
    struct io_uring *ring = &reactor->ring;
    if (io_uring_sq_ready(ring) > 0 || kernel_has_work(ring)) {
        check_enter(io_uring_submit_and_get_events(ring));
    }
    unsigned count = rj_min(io_uring_cq_ready(ring), POLL_BATCH);
    for (unsigned i = 0; i < count; i++) {
        struct io_uring_cqe cqe = ring->cq.cqes[*ring->cq.khead & ring->cq.ring_mask];
        io_uring_cq_advance(ring, 1);
        struct rj_completion *completion = io_uring_cqe_get_data(&cqe);
        if (completion != NULL) {
            completion->done(completion, cqe.res, cqe.flags);
        }
    }
    return count;
}

void rj_reactor_sleep(struct rj_reactor *reactor, uint64_t timeout_ns)
{
    if (timeout_ns == RJ_NEVER) {
        check_enter(io_uring_submit_and_wait(&reactor->ring, 1));
        return;
    }
    struct __kernel_timespec timeout = {
        .tv_sec = (int64_t)(timeout_ns / RJ_NS_PER_S),
        .tv_nsec = (int64_t)(timeout_ns % RJ_NS_PER_S),
    };
    struct io_uring_cqe *first = NULL;
    check_enter(io_uring_submit_and_wait_timeout(&reactor->ring, &first, 1, &timeout, NULL));
}
