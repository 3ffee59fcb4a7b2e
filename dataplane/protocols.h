/* The protocols that the broker speaks. The roles reach them only through this list. */
#pragma once
#include "dataplane/core/request.h"

/* Ends with NULL. */
extern const struct rj_protocol *const rj_protocols[];

const struct rj_protocol *rj_protocol_of(enum rj_service service);

/* Each of these calls the member of that name in every protocol that has it. */
RJ_MUST_USE enum rj_err rj_protocols_create(struct rj_plant *plant);
void rj_protocols_destroy(struct rj_plant *plant);
uint64_t rj_protocols_tend(struct rj_station *at);
void rj_protocols_collect(const struct rj_plant *plant, struct rj_sample_sink *sink);
