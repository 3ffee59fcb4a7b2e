/* Keeps large blocks of memory for the next message or pull of about their size. In a stream of
 * such, the C library would give their pages back to the system, and fault them in again.
 * Thread: any. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "codec/base/basics.h"

/* Smaller blocks are never kept. */
#define RJ_SPARE_MIN_BYTES (16 * RJ_KIB)

struct rj_spares {
    pthread_mutex_t lock;
    struct rj_spare *newest;
    _Atomic size_t bytes; /* Changed under the lock. */
    size_t max_bytes;
};

void rj_spares_init(struct rj_spares *spares, size_t max_bytes);
void rj_spares_fini(struct rj_spares *spares);

/* As malloc, but NULL for no bytes. Each call that finds the newest spare unfit frees it, so spares
 * go soon after the stream has ended. */
void *rj_spares_take(struct rj_spares *spares, size_t bytes);
/* As free, which may also be used. */
void rj_spares_give(struct rj_spares *spares, void *block);
