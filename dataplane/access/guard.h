/* Enforces each row's permission in the hook chain, and serves the processors that check more.
 * Thread: the station's. Unless accounts are required, each call costs one branch.
 *
 * The hook sets `req->login`: from the protocol's `identify`, or else from `peer->login`, where a
 * protocol that logs in once stores what rj_access_log_in gave it. */
#pragma once
#include "dataplane/access/access.h"
#include "dataplane/core/plant.h"

/* Asserts that every row states a permission, and adds the hook if accounts are required. */
void rj_guard_install(struct rj_plant *plant);

static inline bool rj_guard_is_on(const struct rj_station *at)
{
    return at->plant->settings.access.required;
}

static inline struct rj_caller rj_guard_caller(const struct rj_station *at,
                                               const struct rj_request *req)
{
    return (struct rj_caller){req->login, &req->peer->remote, req->row->name, at->now.mono_ns};
}

/* Quietly, as for leaving names out of a list. */
static inline bool rj_guard_allows(const struct rj_station *at, const struct rj_request *req,
                                   enum rj_resource resource, struct rj_slice name,
                                   unsigned actions)
{
    struct rj_caller caller = rj_guard_caller(at, req);
    return !rj_guard_is_on(at) ||
           rj_access_allows(at->plant->access, &caller, resource, name, actions);
}

/* A refusal is logged and counted, and the reply is the processor's to set. */
static inline bool rj_guard_check(const struct rj_station *at, const struct rj_request *req,
                                  enum rj_resource resource, struct rj_slice name, unsigned actions)
{
    char why[RJ_REFUSAL_BYTES];
    struct rj_caller caller = rj_guard_caller(at, req);
    return !rj_guard_is_on(at) ||
           rj_access_check(at->plant->access, &caller, resource, name, actions, why);
}

/* The same, and a refusal has the protocol's `refuse` set the reply, with RJ_ERR_DENIED. */
RJ_MUST_USE bool rj_guard_require(struct rj_station *at, struct rj_request *req,
                                  enum rj_resource resource, struct rj_slice name,
                                  unsigned actions);

/* Both, for a consumer. */
RJ_MUST_USE static inline bool rj_guard_require_both(struct rj_station *at, struct rj_request *req,
                                                     struct rj_slice group, struct rj_slice topic,
                                                     unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_GROUP, group, actions) &&
           rj_guard_require(at, req, RJ_ON_TOPIC, topic, actions);
}

/* Call it once for what a request publishes. 0 admits it; see rj_account_charge. */
static inline uint64_t rj_guard_charge(const struct rj_station *at, const struct rj_request *req,
                                       uint64_t messages, uint64_t bytes)
{
    struct rj_caller caller = rj_guard_caller(at, req);
    return rj_guard_is_on(at) ? rj_access_charge(at->plant->access, &caller, messages, bytes) : 0;
}
