/* The one ordered chain that every request of every protocol passes, before and after.
 * Thread: as each step says. The chain is fixed before any role runs. */
#pragma once
#include "codec/base/assert.h"
#include "dataplane/core/request.h"

#define RJ_MAX_HOOKS 8

/* Either step may be NULL. */
struct rj_hook {
    /* On the I/O role, after decoding. False refuses the request, with a reply that it has set. */
    bool (*before)(void *context, struct rj_station *at, struct rj_request *req);
    /* On the dispatcher, in reverse order, once the reply is set, whoever set it. The frame
     * may be gone by then. */
    void (*after)(void *context, struct rj_station *at, struct rj_request *req);
    void *context;
};

struct rj_hooks {
    struct rj_hook chain[RJ_MAX_HOOKS];
    unsigned count;
    unsigned users_count; /* The last ones are not the broker's own. */
};

/* Before any role runs. */
static inline void rj_hooks_add(struct rj_hooks *hooks, struct rj_hook hook)
{
    RJ_ASSERT(hooks->count < RJ_MAX_HOOKS);
    hooks->chain[hooks->count++] = hook;
}

static inline bool rj_hooks_before(const struct rj_hooks *hooks, struct rj_station *at,
                                   struct rj_request *req)
{
    for (const struct rj_hook *hook = hooks->chain; hook < hooks->chain + hooks->count; hook++) {
        if (hook->before != NULL && !hook->before(hook->context, at, req)) {
            return false;
        }
    }
    return true;
}

/* Whether users' hooks would pass a request that stands for a part of an earlier one. */
static inline bool rj_hooks_ask_users(const struct rj_hooks *hooks, struct rj_station *at,
                                      struct rj_request *req)
{
    bool passes = true;
    for (unsigned i = hooks->count - hooks->users_count; passes && i < hooks->count; i++) {
        const struct rj_hook *hook = &hooks->chain[i];
        passes = hook->before == NULL || hook->before(hook->context, at, req);
    }
    return passes;
}

static inline void rj_hooks_after(const struct rj_hooks *hooks, struct rj_station *at,
                                  struct rj_request *req)
{
    for (unsigned i = hooks->count; i-- > 0;) {
        if (hooks->chain[i].after != NULL) {
            hooks->chain[i].after(hooks->chain[i].context, at, req);
        }
    }
}
