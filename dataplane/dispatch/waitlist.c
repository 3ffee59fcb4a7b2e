#include "dataplane/dispatch/waitlist.h"

#include <utlist.h>

#include "store/base/array.h"
#include "store/base/heap.h"

void rj_waitlist_fini(struct rj_waitlist *list)
{
    free((void *)list->items);
}

static struct rj_request *request_of(const void *item)
{
    return *(struct rj_request *const *)item;
}

static void placed(const void *item, size_t at)
{
    request_of(item)->wait.heap_index = at;
}

static bool is_earlier(const void *a, const void *b)
{
    return request_of(a)->wait.deadline_ns < request_of(b)->wait.deadline_ns;
}

/* Puts `req` into the heap, whose place `at` is free. */
static void sift(struct rj_waitlist *list, size_t at, struct rj_request *req)
{
    RJ_HEAP_SIFT(list, at, (const void *)&req, is_earlier, placed);
}

enum rj_err rj_waitlist_park(struct rj_waitlist *list, struct rj_request *req, void **watchers)
{
    if (!RJ_ARRAY_MAKE_ROOM(list)) {
        return RJ_ERR_NO_MEMORY;
    }
    sift(list, list->count++, req);
    req->wait.watchers = watchers;
    if (req->wait.watchers != NULL) {
        struct rj_request *first = *req->wait.watchers;
        DL_APPEND2(first, req, wait.previous, wait.next);
        *req->wait.watchers = first;
    }
    return RJ_OK;
}

static void take(struct rj_waitlist *list, struct rj_request *req, struct rj_requests *out)
{
    struct rj_request *last = list->items[--list->count];
    if (last != req) {
        sift(list, req->wait.heap_index, last);
    }
    if (req->wait.watchers != NULL) {
        struct rj_request *first = *req->wait.watchers;
        DL_DELETE2(first, req, wait.previous, wait.next);
        *req->wait.watchers = first;
    }
    TAILQ_INSERT_TAIL(out, req, line);
}

void rj_waitlist_take_watchers(struct rj_waitlist *list, void **watchers, struct rj_requests *out)
{
    while (*watchers != NULL) {
        take(list, *watchers, out);
    }
}

void rj_waitlist_take_due(struct rj_waitlist *list, uint64_t now_ns, struct rj_requests *out)
{
    while (list->count > 0 && list->items[0]->wait.deadline_ns <= now_ns) {
        take(list, list->items[0], out);
    }
}

void rj_waitlist_take_abandoned(struct rj_waitlist *list, struct rj_requests *out)
{
    /* An earlier deadline only moves a request towards the front, over places already seen. */
    for (size_t at = 0; at < list->count; at++) {
        struct rj_request *req = list->items[at];
        if (atomic_load_explicit(&req->peer->gone, memory_order_relaxed)) {
            req->wait.deadline_ns = 0;
            sift(list, at, req);
        }
    }
    rj_waitlist_take_due(list, 0, out);
}

uint64_t rj_waitlist_deadline_ns(const struct rj_waitlist *list)
{
    return list->count > 0 ? list->items[0]->wait.deadline_ns : RJ_NEVER;
}
