/* Deletes topics and groups with all that belongs to them, for a request of any protocol.
 * Thread: whichever holds the request. */
#pragma once
#include "dataplane/core/request.h"

/* It is the request's `state`. */
struct rj_removal {
    struct {
        struct rj_removed {
            uint64_t id;
            uint64_t queues;
        } * items;
        size_t count;
        size_t capacity;
    } objects;
    /* May be NULL. It is asked on the coordinator, just before a group's deletion begins. */
    bool (*spares_group)(struct rj_station *at, struct rj_slice name);
    enum rj_err result;

    size_t done;
    uint64_t queue; /* The next to visit, of the object after those that are done. */
    bool releases;  /* It is on its second tour. */
    rj_step_fn *then;
    void (*earlier_cleanup)(struct rj_request *req);
};

/* Starts an empty one, which ends with the request. */
struct rj_removal *rj_removal_begin(struct rj_request *req);

static inline struct rj_removal *rj_removal_of(struct rj_request *req)
{
    return RJ_STATE(req, struct rj_removal);
}

/* By its id, so that one that a client creates anew meanwhile is left alone. */
void rj_removal_add(struct rj_removal *removal, const struct rj_object *object);

/* On the slow lane. `then` runs on a dispatcher, once `result` is known. */
enum rj_verdict rj_removal_run(struct rj_station *at, struct rj_request *req, rj_step_fn *then);
