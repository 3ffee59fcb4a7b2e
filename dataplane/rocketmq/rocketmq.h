/* RocketMQ's Remoting protocol, for the broker and the name server, as the data plane sees it. */
#pragma once
#include "dataplane/core/request.h"

struct rj_rocketmq;

extern const struct rj_protocol rj_remoting;

/* The rows of its processor table, by number from 0; NULL after the last. */
const struct rj_row *rj_remoting_row(unsigned number);

void rj_remoting_list_clients(const struct rj_plant *plant, struct rj_census *census);
void rj_remoting_describe(const struct rj_request *req, struct rj_subject *subject);
