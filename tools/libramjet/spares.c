#include "tools/libramjet/spares.h"

#include <malloc.h>
#include <stdlib.h>

/* Lies at the start of a block that is kept. */
struct rj_spare {
    struct rj_spare *older;
    size_t bytes;
};

void rj_spares_init(struct rj_spares *spares, size_t max_bytes)
{
    *spares = (struct rj_spares){.max_bytes = max_bytes};
    pthread_mutex_init(&spares->lock, NULL);
}

static struct rj_spare *take_newest(struct rj_spares *spares)
{
    /* A stream of small messages never takes the lock. */
    if (atomic_load_explicit(&spares->bytes, memory_order_relaxed) == 0) {
        return NULL;
    }
    pthread_mutex_lock(&spares->lock);
    struct rj_spare *spare = spares->newest;
    if (spare != NULL) {
        spares->newest = spare->older;
        spares->bytes -= spare->bytes;
    }
    pthread_mutex_unlock(&spares->lock);
    return spare;
}

void rj_spares_fini(struct rj_spares *spares)
{
    for (struct rj_spare *spare = NULL; (spare = take_newest(spares)) != NULL;) {
        free(spare);
    }
    pthread_mutex_destroy(&spares->lock);
}

void *rj_spares_take(struct rj_spares *spares, size_t bytes)
{
    struct rj_spare *spare = take_newest(spares);
    if (spare != NULL && bytes <= spare->bytes && spare->bytes <= bytes + bytes / 8) {
        return spare;
    }
    free(spare);
    /* With some room to spare, it also fits a successor that is a little larger. */
    size_t extra_bytes = bytes >= RJ_SPARE_MIN_BYTES ? bytes / 16 : 0;
    return bytes > 0 ? malloc(bytes + extra_bytes) : NULL;
}

void rj_spares_give(struct rj_spares *spares, void *block)
{
    size_t bytes = malloc_usable_size(block);
    bool kept = false;
    if (bytes >= RJ_SPARE_MIN_BYTES) {
        pthread_mutex_lock(&spares->lock);
        kept = spares->bytes + bytes <= spares->max_bytes;
        if (kept) {
            struct rj_spare *spare = block;
            *spare = (struct rj_spare){spares->newest, bytes};
            spares->newest = spare;
            spares->bytes += bytes;
        }
        pthread_mutex_unlock(&spares->lock);
    }
    if (!kept) {
        free(block);
    }
}
