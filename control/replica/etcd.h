/* One member's dealings with etcd, through its JSON gateway. A call tries one address after another
 * for a second or so at most, and the next call goes on from there. Thread: one at a time. */
#pragma once
#include "control/plan/plan.h"

struct rj_etcd;

/* Borrows both. It makes no connection yet. A failure is reported. */
RJ_MUST_USE enum rj_err rj_etcd_create(const struct rj_config *config, const struct rj_plan *plan,
                                       struct rj_etcd **out);
/* Gives up the lease, if etcd answers. Accepts NULL. */
void rj_etcd_destroy(struct rj_etcd *etcd);

/* Keeps the member's lease alive, takes a new one if need be, and writes `self` under it if that
 * has changed or lapsed. It makes no request while none of that is due, so call it often. */
RJ_MUST_USE enum rj_err rj_etcd_attend(struct rj_etcd *etcd, const struct rj_presence *self);
/* One linearizable read. RJ_ERR_UNSUPPORTED and RJ_ERR_MALFORMED are about the charter. */
RJ_MUST_USE enum rj_err rj_etcd_read(struct rj_etcd *etcd, struct rj_view *out);
/* RJ_OK says only that etcd answered; a read shows the outcome. After a failure the motion may yet
 * take effect. One that takes the lease fails unless rj_etcd_attend has got one. */
RJ_MUST_USE enum rj_err rj_etcd_move(struct rj_etcd *etcd, const struct rj_motion *motion);

/* Why the last call failed, with the address that it tried. */
const char *rj_etcd_problem(const struct rj_etcd *etcd);
