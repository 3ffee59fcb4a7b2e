/* One HTTP request for the broker's data: who makes it, what they may see, and how it puts
 * questions to the data plane. Thread: its connection's. A call that fails has set the answer. */
#pragma once
#include "codec/rocketmq/encoder.h"
#include "control/metrics/http.h"
#include "control/metrics/ledger.h"
#include "control/metrics/pulse.h"
#include "dataplane/access/access.h"

struct rj_visit {
    struct rj_exchange *exchange;
    struct rj_plant *plant;
    struct rj_pulse *pulse;
    struct rj_ledger *ledger;
    uint64_t started_ms;  /* The broker's. */
    uint64_t attachments; /* The history starts again with each data plane. */
    struct rj_caller caller;
};

/* Sets `caller`. Without accounts, anybody passes. */
RJ_MUST_USE bool rj_visit_log_in(struct rj_visit *visit);
RJ_MUST_USE bool rj_visit_require_cluster(struct rj_visit *visit);
/* Quietly, between rj_errands_begin_reading and its end. */
bool rj_visit_may_see(const struct rj_visit *visit, enum rj_resource resource, const char *name);

/* Starts the answer, whose object is open. */
struct rj_json_writer rj_visit_begin_json(struct rj_visit *visit);

/* A Remoting request that passes the hooks and processors as the visitor's own. */
struct rj_question {
    struct rj_builder frame;
    struct rj_encoder fields;
    struct rj_errand *errand;
    struct rj_command reply; /* Valid once it has been asked, until it ends. */
};

void rj_question_begin(struct rj_question *question, int32_t code);
/* It succeeds if the reply's code is success or `also_fine`. */
RJ_MUST_USE bool rj_question_ask(struct rj_question *question, struct rj_visit *visit,
                                 int32_t also_fine);
void rj_question_end(struct rj_question *question);
