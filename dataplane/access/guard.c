#include "dataplane/access/guard.h"

#include "dataplane/protocols.h"

bool rj_guard_require(struct rj_station *at, struct rj_request *req, enum rj_resource resource,
                      struct rj_slice name, unsigned actions)
{
    if (!rj_guard_is_on(at)) {
        return true;
    }
    char why[RJ_REFUSAL_BYTES];
    struct rj_caller caller = rj_guard_caller(at, req);
    bool allowed = rj_access_check(at->plant->access, &caller, resource, name, actions, why);
    if (RJ_UNLIKELY(!allowed)) {
        req->peer->protocol->refuse(at, req, RJ_ERR_DENIED, why);
    }
    return allowed;
}

static bool deny(struct rj_station *at, struct rj_request *req, enum rj_refusal kind,
                 const char *why)
{
    struct rj_caller caller = rj_guard_caller(at, req);
    rj_access_note(at->plant->access, &caller, kind, why);
    req->peer->protocol->refuse(at, req, RJ_ERR_DENIED, why);
    return false;
}

static bool permits(struct rj_station *at, struct rj_request *req)
{
    const struct rj_object *account = rj_access_account(at->plant->access, req->login);
    if (RJ_UNLIKELY(account == NULL)) {
        return deny(at, req, RJ_REFUSAL_LOGIN,
                    req->login == RJ_NOBODY ? "the connection has not logged in"
                                            : "the account is gone, disabled or has a new secret");
    }
    const struct rj_permission *permission = &req->row->permission;
    switch (permission->scope) {
    case RJ_SCOPE_ACCOUNT:
    case RJ_SCOPE_INSIDE:
        return true;
    case RJ_SCOPE_NAMED:
        return permission->check(at, req, permission->actions);
    case RJ_SCOPE_CLUSTER:
        return rj_guard_require(at, req, RJ_ON_CLUSTER, RJ_LITERAL(""), permission->actions);
    default:
        return account->is.account.is_super ||
               deny(at, req, RJ_REFUSAL_RIGHTS, "only a super user may do this");
    }
}

static bool before(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    const struct rj_protocol *protocol = req->peer->protocol;
    req->login = atomic_load(&req->peer->login);
    if (req->row->permission.scope == RJ_SCOPE_OPEN) {
        return true;
    }
    if (protocol->identify != NULL && (req->login = protocol->identify(at, req)) == RJ_NOBODY) {
        return false;
    }
    return permits(at, req);
}

/* A long poll may have lost its rights while it waited, and then a refusal replaces its reply. */
static void after(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    if ((req->row->flags & (RJ_ROW_WAITS | RJ_ROW_BULKY)) == RJ_ROW_WAITS && !req->failed &&
        req->frame_copy != NULL && req->row->permission.scope == RJ_SCOPE_NAMED) {
        (void)permits(at, req);
    }
}

void rj_guard_install(struct rj_plant *plant)
{
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        const struct rj_row *row = NULL;
        for (unsigned index = 0; (row = (*each)->row(index)) != NULL; index++) {
            RJ_ASSERT(row->permission.scope != RJ_SCOPE_UNSET);
        }
    }
    if (plant->settings.access.required) {
        rj_hooks_add(&plant->hooks, (struct rj_hook){.before = before, .after = after});
    }
}
