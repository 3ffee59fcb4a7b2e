/* Shows the replica group to operators, as this member knows it. Thread: any. */
#pragma once
#include "codec/rocketmq/json_writer.h"
#include "dataplane/core/plant.h"

/* Writes the object that `ramjet cluster` and the console read. The broker is in a group.
 * `peer` says which of the members' addresses to give, or is NULL for their first brokers'. */
void rj_roster_report_write(const struct rj_plant *plant, const struct rj_peer *peer,
                            struct rj_json_writer *json, const char *name);

/* Gives nothing outside a group. */
void rj_roster_report_collect(const struct rj_plant *plant, struct rj_sample_sink *sink);
