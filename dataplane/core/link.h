/* A one-way channel between two roles: a single-producer rte_ring, crossed in bursts. What does not
 * fit waits on the sender's side, so no role ever blocks on another. */
#pragma once
#include "codec/base/assert.h"
#include "store/os/doorbell.h"

/* A message is an aligned pointer with its kind in the low bits. */
enum rj_message_kind {
    RJ_MESSAGE_REQUEST,
    /* An rj_input, sent after the requests that lie in it, and sent back when they have been run.
     */
    RJ_MESSAGE_INPUT,
    RJ_MESSAGE_PUSH, /* An rj_block with a peer's id and a frame for it. */
};

#define RJ_MESSAGE_KIND_MASK ((uintptr_t)3)

struct rj_link {
    /* The sender's. */
    void **unsent;
    size_t unsent_count;
    size_t capacity;
    struct rj_doorbell *bell; /* The receiver's. */
    RJ_CACHE_ALIGNED struct rte_ring *ring;
};

/* Credit keeps the messages on their way below `capacity`. Only what is used takes memory. */
RJ_MUST_USE enum rj_err rj_link_init(struct rj_link *link, size_t capacity,
                                     struct rj_doorbell *bell);
/* Accepts a zeroed link. Releases the pushes that were not received. */
void rj_link_fini(struct rj_link *link);

/* Gives the object away. It leaves with the next flush. */
static inline void rj_link_send(struct rj_link *link, enum rj_message_kind kind, void *object)
{
    RJ_ASSERT(link->unsent_count < link->capacity);
    link->unsent[link->unsent_count++] = (char *)object + kind;
}

/* False when some messages did not fit, and the sender must flush again soon. */
bool rj_link_flush(struct rj_link *link);

unsigned rj_link_receive(struct rj_link *link, void **messages, unsigned max);

/* What is in the ring. Any thread. */
unsigned rj_link_depth(const struct rj_link *link);

static inline enum rj_message_kind rj_message_kind(const void *message)
{
    return (enum rj_message_kind)((uintptr_t)message & RJ_MESSAGE_KIND_MASK);
}

static inline void *rj_message_object(void *message)
{
    return (char *)message - rj_message_kind(message);
}
