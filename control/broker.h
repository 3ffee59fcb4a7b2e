/* One life of the broker on an open store: its data plane, its threads, and its ties to other
 * brokers. A member of a replica group has one for each term. Thread: the main one. */
#pragma once
#include "control/plan/plan.h"
#include "control/process/events.h"
#include "dataplane/dataplane.h"

struct rj_broker;

/* Copies `settings`, takes over `store` even if it fails, and borrows the rest. `events` gets a
 * post when a part fails. A failure is reported. */
RJ_MUST_USE enum rj_err rj_broker_create(const struct rj_plan *plan,
                                         const struct rj_dataplane_settings *settings,
                                         struct rj_store *store, struct rj_events *events,
                                         struct rj_broker **out);
/* Stops what was started and closes the store. Returns the failure of a core, if there was one. */
RJ_MUST_USE enum rj_err rj_broker_destroy(struct rj_broker *broker);

struct rj_dataplane *rj_broker_dataplane(struct rj_broker *broker);

/* Returns once every listener accepts. A failure is reported. */
RJ_MUST_USE enum rj_err rj_broker_start(struct rj_broker *broker);
/* Registers with other name servers, and joins its Kafka cluster. A failure is reported. */
RJ_MUST_USE enum rj_err rj_broker_reach_out(struct rj_broker *broker,
                                            const struct rj_config *config);

bool rj_broker_has_failed(const struct rj_broker *broker);

/* Any one thread. Takes over the settings that can change. */
void rj_broker_retune(struct rj_broker *broker, const struct rj_plan *plan);
/* Any thread, once it has started and reached out. */
void rj_broker_collect(const struct rj_broker *broker, struct rj_sample_sink *sink);
