#include "dataplane/core/link.h"

#include <rte_ring.h>

#include "store/base/array.h"
#include "store/base/pool.h"
#include "store/os/region.h"

enum {
    RING_SLOTS = 4096
};

static size_t ring_bytes(void)
{
    return (size_t)rte_ring_get_memsize(RING_SLOTS);
}

enum rj_err rj_link_init(struct rj_link *link, size_t capacity, struct rj_doorbell *bell)
{
    *link = (struct rj_link){
        .unsent = rj_region_map(capacity * sizeof(void *), false),
        .capacity = capacity,
        .bell = bell,
        .ring = rj_region_map(ring_bytes(), false),
    };
    if (link->ring != NULL) {
        (void)rte_ring_init(link->ring, "link", RING_SLOTS, RING_F_SP_ENQ | RING_F_SC_DEQ);
    }
    return link->unsent != NULL && link->ring != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

static void discard(void *message)
{
    if (rj_message_kind(message) == RJ_MESSAGE_PUSH) {
        rj_block_release(rj_message_object(message));
    }
}

void rj_link_fini(struct rj_link *link)
{
    if (link->ring != NULL) {
        for (void *message = NULL; rj_link_receive(link, &message, 1) > 0;) {
            discard(message);
        }
        rj_region_unmap(link->ring, ring_bytes());
    }
    if (link->unsent != NULL) {
        for (size_t i = 0; i < link->unsent_count; i++) {
            discard(link->unsent[i]);
        }
        rj_region_unmap((void *)link->unsent, link->capacity * sizeof(void *));
    }
}

bool rj_link_flush(struct rj_link *link)
{
    if (link->unsent_count == 0) {
        return true;
    }
    unsigned sent =
        rte_ring_sp_enqueue_burst(link->ring, link->unsent, (unsigned)link->unsent_count, NULL);
    rj_array_close((void *)link->unsent, &link->unsent_count, sizeof(void *), 0, sent);
    rj_doorbell_ring(link->bell);
    return link->unsent_count == 0;
}

unsigned rj_link_receive(struct rj_link *link, void **messages, unsigned max)
{
    return rte_ring_sc_dequeue_burst(link->ring, messages, max, NULL);
}

unsigned rj_link_depth(const struct rj_link *link)
{
    /* rte_ring_count reads with plain loads. The consumer's end comes first, so it is never ahead.
     */
    uint32_t taken = __atomic_load_n(&link->ring->cons.tail, __ATOMIC_ACQUIRE);
    uint32_t given = __atomic_load_n(&link->ring->prod.tail, __ATOMIC_ACQUIRE);
    return (unsigned)rj_min(given - taken, RING_SLOTS);
}
