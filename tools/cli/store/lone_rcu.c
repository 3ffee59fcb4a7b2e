/* The store's RCU for a program with one thread. It stands in for the one on DPDK's, whose
 * libraries every run of the command would otherwise have to load. */
#include <stdlib.h>

#include "store/base/rcu.h"

struct rj_rcu {
    struct rj_retired *retired;
};

enum rj_err rj_rcu_create(struct rj_rcu **out)
{
    *out = calloc(1, sizeof **out);
    return *out != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

void rj_rcu_destroy(struct rj_rcu *rcu)
{
    rj_rcu_reclaim(rcu);
    free(rcu);
}

void rj_rcu_retire(struct rj_rcu *rcu, struct rj_retired *block)
{
    block->next = rcu->retired;
    rcu->retired = block;
}

void rj_rcu_reclaim(struct rj_rcu *rcu)
{
    for (struct rj_retired *block; (block = rcu->retired) != NULL;) {
        rcu->retired = block->next;
        free(block);
    }
}
