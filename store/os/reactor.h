/* The one io_uring of a core. Sockets and the disk share it, so one system call submits a turn's
 * work and one wait covers everything. Thread: the one that creates it. */
#pragma once
#include "store/os/doorbell.h"

struct io_uring;
struct io_uring_sqe;
struct rj_reactor;

/* Embedded in whatever awaits an operation. It stays alive until its last completion. */
struct rj_completion {
    void (*done)(struct rj_completion *completion, int32_t result, uint32_t flags);
};

/* On failure it reports the cause and the remedy. `bell` is borrowed. */
RJ_MUST_USE enum rj_err rj_reactor_create(struct rj_doorbell *bell, struct rj_reactor **out);
void rj_reactor_destroy(struct rj_reactor *reactor);
struct io_uring *rj_reactor_ring(struct rj_reactor *reactor);
/* Registers a ring of provided buffers as `group`. Returns 0 or a negated errno. */
RJ_MUST_USE int rj_reactor_register_buffers(struct rj_reactor *reactor, void *ring, unsigned slots,
                                            uint16_t group);

/* A submission to prepare, whose results go to `completion`, or nowhere if that is NULL. */
struct io_uring_sqe *rj_reactor_stage(struct rj_reactor *reactor, struct rj_completion *completion);
/* Asks the operation of `completion` to end early. Its last completion still comes. */
void rj_reactor_cancel(struct rj_reactor *reactor, struct rj_completion *completion);

/* Submits what is staged and runs a bounded batch of completions, without blocking. It makes no
 * system call when there is nothing to do. Returns the number of completions. */
unsigned rj_reactor_poll(struct rj_reactor *reactor);

/* Submits what is staged and sleeps until there is a completion, the doorbell rings or
 * `timeout_ns` (or RJ_NEVER) passes. The caller has won rj_doorbell_try_sleep. Runs no callback. */
void rj_reactor_sleep(struct rj_reactor *reactor, uint64_t timeout_ns);
