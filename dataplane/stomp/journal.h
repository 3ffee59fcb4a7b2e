/* Does deeds all or not at all, whichever dispatchers own their queues.
 *
 * Deeds of one dispatcher are one append. Any others are first stored as one message in the
 * journal, which decides them. A player then does the journal's lists in order, and each of its
 * appends also marks the lanes that it covers, so that after a crash none is done twice. */
#pragma once
#include "dataplane/stomp/deeds.h"

/* It has no queues that a client could name. */
#define RJ_STOMP_JOURNAL RJ_LITERAL("rmq_sys_STOMP_JOURNAL")
/* No client can name it either, so none can move its offsets or delete it. */
#define RJ_STOMP_JOURNAL_GROUP RJ_LITERAL("STOMP journal")

/* For the deeds in the request's `scratch`. Its rj_stomp_doing starts zeroed. */
rj_step_fn rj_stomp_do_atomically;

/* On the first I/O role, once the journal exists. */
void rj_stomp_start_player(struct rj_stomp_role *role);
