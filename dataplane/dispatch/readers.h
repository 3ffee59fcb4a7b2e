/* The lines in which requests wait to read more: for the disk, or for a turn that has room. A turn
 * looks at the head of each, so its length does not grow with theirs. Thread: a dispatcher. */
#pragma once
#include "dataplane/core/request.h"

struct rj_readers {
    struct rj_shard *shard;
    struct rj_requests stalled; /* For the disk, oldest first. */
    struct rj_requests yielded;
    size_t stalled_count;
    uint64_t round; /* In which the stalled ones last got as far as they could. */
    bool holding;   /* So many are stalled that a newcomer starts no read of its own. */
};

void rj_readers_init(struct rj_readers *readers, struct rj_shard *shard);

/* False if the request does not wait for the disk, and so is not taken. */
bool rj_readers_stall(struct rj_readers *readers, struct rj_request *req);
void rj_readers_yield(struct rj_readers *readers, struct rj_request *req);

/* Once in each turn, before new requests: hands those that are due to `run`, which may put them
 * back. Returns how many had yielded. */
unsigned rj_readers_run(struct rj_readers *readers, void (*run)(void *, struct rj_request *),
                        void *context);
/* True when it needs another turn even if no read completes. */
bool rj_readers_are_due(const struct rj_readers *readers);
