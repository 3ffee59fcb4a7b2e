/* Asks the members of replica groups how their groups stand. Results are scratch memory.
 *
 * A group is the object that a member gives: {broker, cluster, epoch, leader, self, accepts,
 * in_sync, min_in_sync, etcd, adrift, members}, each of which is {name, role, in_sync, lag_bytes,
 * address}. */
#pragma once
#include "tools/cli/cluster/session.h"

/* Every group that --broker and --cluster allow, by name, as rj_replicas_renew gives it. Failures
 * are counted in `round`; brokers that are in no group are none. */
json_t *rj_replicas_find(const struct rj_args *args, struct rj_round *round);
/* What the broker or name server at `address` says. Prints nothing. */
struct rj_answer rj_replicas_ask(const char *address);
/* The group as its leader has it now; failing that as the best informed member does, or as before.
 * Only the leader's own account `accepts`. */
json_t *rj_replicas_renew(json_t *group);

/* NULL for none. */
json_t *rj_replicas_member(const json_t *group, const char *name);
/* NULL if it takes writes, or else why not, in words that follow its name. */
const char *rj_replicas_trouble(const json_t *group);
/* The group of a broker that a name server lists, or NULL if it is in none or does not answer. */
json_t *rj_replicas_of(const json_t *broker);
