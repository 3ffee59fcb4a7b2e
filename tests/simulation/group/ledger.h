/* Every flush that any leader has written, each with the one that it follows, and which of them are
 * committed. It holds the members' disks and etcd's charter to that. */
#pragma once
#include "tests/simulation/group/node.h"

void ledger_begin(void);

/* Its store has been recovered: the log is one that leaders wrote, as its lineage says, and if it
 * is to lead then it has all that is committed. */
void ledger_check_opening(struct node *node);
/* After each step of a leader: what it commits is on every disk in sync, and forks from nothing
 * that another has committed or taken over. */
void ledger_watch_leader(struct node *node);
/* Before etcd takes `next`: whoever comes in sync has all that is committed. */
void ledger_check_charter(const struct rj_charter *was, const struct rj_charter *next);
/* A store that is in sync gives up its id only if it was wiped or damaged. */
void ledger_check_id(struct node *node, uint64_t id);
/* The member's disk has the committed log, as far back as retention has left it whole. */
void ledger_check_log(const struct node *node);

/* Whether the entry is committed and on that member's disk, where a later flush vouches for it. */
bool ledger_vouches(const struct node *node, uint64_t position);
/* Whether retention has taken any part of the log. */
bool ledger_is_thinned(void);
