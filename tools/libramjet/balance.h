/* Decides which of a topic's queues a consumer reads, and from where. Thread: its keeper. */
#pragma once
#include "tools/libramjet/round.h"

/* Drops and adds feeds to match the interest's route and, for a member, its place in the group.
 * New feeds are resting. */
void rj_balance(struct rj_round *round, const struct rj_interest *interest);
