/* Kafka's protocol, as the data plane sees it. */
#pragma once
#include "dataplane/core/request.h"

extern const struct rj_protocol rj_kafka_protocol;

void rj_kafka_describe(const struct rj_request *req, struct rj_subject *subject);
