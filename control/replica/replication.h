/* Runs the broker's part in its replica group: the threads that talk to etcd and to the other
 * members. Its life is a series of terms, in each of which it leads, follows or copies.
 * Thread: the main one, except as noted. Every failure is reported. */
#pragma once
#include "control/plan/plan.h"
#include "control/process/events.h"
#include "store/store.h"

struct rj_replication;

/* Borrows all three, and posts to `events` when a term is over or it has failed. */
RJ_MUST_USE enum rj_err rj_replication_create(const struct rj_config *config,
                                              const struct rj_plan *plan, struct rj_events *events,
                                              struct rj_replication **out);
/* No term runs. Accepts NULL. */
void rj_replication_destroy(struct rj_replication *replication);

/* Opens the store for the next term, and gives NULL if it must be copied first. `disk` is borrowed,
 * and always the same. Any one thread, which blocks for the recovery. */
RJ_MUST_USE enum rj_err rj_replication_open(struct rj_replication *replication,
                                            struct rj_disk *disk,
                                            const struct rj_store_settings *settings,
                                            struct rj_store **out);
/* Once that store has its bells. */
RJ_MUST_USE enum rj_err rj_replication_begin_term(struct rj_replication *replication);
/* After any opening, and before the store's roles stop. A leader commits nothing more. */
void rj_replication_end_term(struct rj_replication *replication);

bool rj_replication_leads(const struct rj_replication *replication);
bool rj_replication_term_is_over(struct rj_replication *replication);
bool rj_replication_has_failed(struct rj_replication *replication);

/* If it leads, it starts to hand over to any member that can take over. */
void rj_replication_step_aside(struct rj_replication *replication);
/* The same, for good, and it waits a few seconds at most until that is done. */
void rj_replication_retire(struct rj_replication *replication);

struct rj_replica_service *rj_replication_service(struct rj_replication *replication);
