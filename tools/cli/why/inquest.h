/* What the checks of `ramjet group why` share. All of it is scratch memory. */
#pragma once
#include "tools/cli/cluster/overview.h"
#include "tools/cli/output/findings.h"

struct rj_inquest {
    const struct rj_args *args;
    const char *group;
    json_t *brokers; /* As rj_names_group_brokers gives them, and with the group's `roster`. */
    json_t *topics;  /* By name, each with the group's `subscription` to it if that is known. */
    size_t members;  /* On the broker that has most. */
    bool broadcast;
    json_t *findings;
    struct rj_round round;
};

/* members.c: repeated client ids, and subscriptions that differ. */
void rj_inquest_members(struct rj_inquest *inquest);
/* topics.c: topics that are missing or closed to the group, and filters that match nothing. */
void rj_inquest_topics(struct rj_inquest *inquest);
/* rights.c: whether any account may read as the group. */
void rj_inquest_rights(struct rj_inquest *inquest);
