/* The protocols that a group's members offer, and the choice among them, for group.c.
 * Thread: the group's owner. */
#pragma once
#include "dataplane/kafka/groups/group.h"

/* Copies what the applicant says, into one block from malloc. NULL for one that is too large, and
 * without memory. */
struct rj_kafka_member *rj_kafka_member_create(const struct rj_kafka_applicant *applicant,
                                               struct rj_slice id, struct rj_slice instance);
bool rj_kafka_members_say_the_same(const struct rj_kafka_member *a,
                                   const struct rj_kafka_member *b);
/* A bit for each of the protocols of `of` that all members but `except` have too. */
uint32_t rj_kafka_group_common_protocols(const struct rj_kafka_group *group,
                                         const struct rj_kafka_member *of,
                                         const struct rj_kafka_member *except);
/* The place among the leader's protocols of the one with most votes. One must be common. */
size_t rj_kafka_group_elect_protocol(const struct rj_kafka_group *group);
