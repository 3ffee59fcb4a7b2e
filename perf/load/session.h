/* What the parts of one run share. */
#pragma once
#include "perf/load/net.h"
#include "perf/load/options.h"
#include "perf/load/request.h"

#define RJ_SESSION_NAME_BYTES 256

struct rj_session {
    const struct rj_load_options *options;
    struct rj_net *net;
    struct rj_credentials credentials; /* Its name is empty for none. */
    uint64_t run_id;                   /* Random. */
    char broker_address[RJ_SESSION_NAME_BYTES];
    char broker_name[RJ_SESSION_NAME_BYTES];
    struct rj_problem problem; /* Ends the run. */
};

/* Bounds any request's header: fixed text, two names, an escaped broker name, and a signature. */
#define RJ_SESSION_HEADER_BYTES (1024 + 6 * RJ_SESSION_NAME_BYTES + RJ_SIGNATURE_FIELDS_MAX_BYTES)

static inline struct rj_request_target rj_session_target(const struct rj_session *session)
{
    return (struct rj_request_target){
        .encoding = session->options->binary ? RJ_ENCODING_BINARY : RJ_ENCODING_JSON,
        .broker_name = session->broker_name,
        .topic = session->options->topic,
        .group = session->options->group,
        .credentials = *session->credentials.name != '\0' ? &session->credentials : NULL,
    };
}

/* One of --topics or --groups, of which there are `count`. */
struct rj_session_name {
    char text[RJ_SESSION_NAME_BYTES];
};

static inline struct rj_session_name rj_session_name(const char *stem, uint64_t count, size_t index)
{
    struct rj_session_name name;
    if (count == 0) {
        (void)snprintf(name.text, sizeof name.text, "%s", stem);
    } else {
        (void)snprintf(name.text, sizeof name.text, "%s-%zu", stem, index);
    }
    return name;
}

static inline struct rj_time rj_session_now(const struct rj_session *session)
{
    return session->net->now(session->net);
}
