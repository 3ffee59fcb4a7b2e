#include "perf/load/admin.h"

#include <stdlib.h>

#include "codec/client/answers.h"
#include "codec/client/routing.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/names.h"
#include "perf/load/link.h"

#define ROUTE_RETRY_NS (200 * RJ_NS_PER_MS)
/* Brokers only log the name in a request, so with no route to give it the usual one serves. */
#define USUAL_BROKER_NAME "broker-a"

struct caller {
    struct rj_session *session;
    struct rj_link link;
    int32_t opaque;
    struct rj_command reply; /* Valid until the next call. */
};

static bool caller_open(struct caller *caller, struct rj_session *session, const char *address)
{
    *caller = (struct caller){.session = session};
    return rj_link_open(&caller->link, session->net, address, 1, RJ_SESSION_HEADER_BYTES,
                        session->options->timeout_ns, &session->problem);
}

static bool call(struct caller *caller, const struct rj_ask *ask)
{
    struct rj_session *session = caller->session;
    struct rj_link *link = &caller->link;
    struct rj_request_target target = rj_session_target(session);
    const char *name = rj_request_code_name(ask->code);
    rj_request_encode(&link->heads, &target, ask, ++caller->opaque);
    rj_link_end_request(link, rj_slice_of(NULL, 0));

    uint64_t deadline_ns = rj_session_now(session).mono_ns + session->options->timeout_ns;
    while (!rj_link_next_reply(link, &caller->reply, &session->problem)) {
        if (!rj_link_await(link, deadline_ns, &session->problem)) {
            return rj_problem_set(&session->problem, "%s got no reply in time", name);
        }
    }
    return (caller->reply.opaque == caller->opaque && link->room > 0) ||
           rj_problem_set(&session->problem, "the reply to %s answers another request", name);
}

static bool require_success(struct caller *caller, const char *what)
{
    const struct rj_command *reply = &caller->reply;
    return reply->code == RJ_REPLY_SUCCESS ||
           rj_problem_set(&caller->session->problem, "cannot %s %s: code %d, %s: %.*s", what,
                          caller->session->options->topic, reply->code,
                          rj_reply_code_name(reply->code), RJ_SLICE_ARGS(rj_command_remark(reply)));
}

static void copy_name(char to[RJ_SESSION_NAME_BYTES], struct rj_slice name)
{
    (void)snprintf(to, RJ_SESSION_NAME_BYTES, "%.*s", RJ_SLICE_ARGS(name));
}

/* Adopts the first master that the options allow, and returns its queues; 0 if there is none. */
static int32_t adopt_broker(struct rj_session *session, const struct rj_routing *routing)
{
    const char *wanted = session->options->broker_name;
    for (size_t i = 0; i < routing->broker_count; i++) {
        const struct rj_routing_broker *broker = &routing->brokers[i];
        if ((wanted == NULL || strcmp(broker->name, wanted) == 0) && *broker->address != '\0' &&
            broker->queues[RJ_READING] > 0) {
            copy_name(session->broker_address, rj_slice_of_text(broker->address));
            copy_name(session->broker_name, rj_slice_of_text(broker->name));
            return broker->queues[RJ_READING];
        }
    }
    return 0;
}

/* As adopt_broker, for the route of `topic`. */
static int32_t follow_route(struct caller *caller, const char *topic)
{
    struct rj_ask ask;
    rj_ask_route(&ask, rj_slice_of_text(topic));
    if (!call(caller, &ask) || caller->reply.code == RJ_REPLY_TOPIC_NOT_EXIST ||
        !require_success(caller, "ask the name server about")) {
        return 0;
    }
    struct rj_routing *routing = NULL;
    enum rj_err err = rj_routing_decode(rj_command_body(&caller->reply), &routing);
    if (err != RJ_OK) {
        rj_problem_set(&caller->session->problem, "bad route for %s: %s", topic, rj_err_text(err));
        return 0;
    }
    int32_t queues = adopt_broker(caller->session, routing);
    free(routing);
    return queues;
}

/* Returns the queues that the topic has. A broker that has just started may take ten seconds to
 * register, so it keeps asking. */
static int32_t find_broker(struct caller *caller, bool may_create)
{
    struct rj_session *session = caller->session;
    const struct rj_load_options *options = session->options;
    uint64_t deadline_ns = rj_session_now(session).mono_ns + options->timeout_ns;
    for (;;) {
        int32_t queues = follow_route(caller, options->topic);
        if (queues > 0 || rj_problem_found(&session->problem)) {
            return queues;
        }
        if (!may_create) {
            rj_problem_set(&session->problem, "%s has no route to topic %s; `send` creates it",
                           options->nameserver, options->topic);
            return 0;
        }
        if (follow_route(caller, RJ_AUTO_CREATE_TOPIC) > 0 || rj_problem_found(&session->problem)) {
            return 0;
        }
        if (rj_session_now(session).mono_ns >= deadline_ns) {
            rj_problem_set(&session->problem, "%s knows no broker for topic %s or %s; try --broker",
                           options->nameserver, options->topic, RJ_AUTO_CREATE_TOPIC);
            return 0;
        }
        struct rj_net_socket *ready = NULL;
        session->net->wait(session->net, ROUTE_RETRY_NS, &ready, 1);
    }
}

static bool create_topic(struct caller *caller, const char *topic)
{
    const struct rj_session *session = caller->session;
    const struct rj_request_field fields[] = {
        {"topic", .text = topic},
        {"defaultTopic", .text = RJ_AUTO_CREATE_TOPIC},
        {"readQueueNums", .number = (int64_t)session->options->queues},
        {"writeQueueNums", .number = (int64_t)session->options->queues},
        {"perm", .number = RJ_PERM_READ | RJ_PERM_WRITE},
        {"topicFilterType", .text = "SINGLE_TAG"},
        {"topicSysFlag", .number = 0},
        {"order", .text = "false"},
        {0},
    };
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_UPDATE_AND_CREATE_TOPIC, fields);
    return call(caller, &ask) && require_success(caller, "create topic");
}

static bool create_topics(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct caller caller;
    bool created = caller_open(&caller, session, session->broker_address);
    for (size_t i = 0; created && i < rj_max(options->topics, 1); i++) {
        struct rj_session_name topic = rj_session_name(options->topic, options->topics, i);
        created = create_topic(&caller, topic.text);
    }
    rj_link_close(&caller.link);
    return created;
}

bool rj_admin_prepare(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    bool may_create =
        options->mode != RJ_LOAD_PULL && options->mode != RJ_LOAD_POP && !options->no_create;
    if (options->broker != NULL) {
        const char *name = options->broker_name != NULL ? options->broker_name : USUAL_BROKER_NAME;
        copy_name(session->broker_name, rj_slice_of_text(name));
        return !may_create || create_topics(session);
    }
    struct caller caller;
    int32_t queues =
        caller_open(&caller, session, options->nameserver) ? find_broker(&caller, may_create) : 0;
    rj_link_close(&caller.link);
    if (rj_problem_found(&session->problem)) {
        return false;
    }
    if ((uint64_t)queues >= options->queues) {
        return true;
    }
    return may_create
               ? create_topics(session)
               : rj_problem_set(&session->problem, "topic %s has only %d queues; set --queues",
                                options->topic, queues);
}

static bool read_offset(struct caller *caller, int32_t code, size_t queue, uint64_t *out)
{
    struct rj_request_target target = rj_session_target(caller->session);
    struct rj_queue_name name = rj_request_queue(&target, queue);
    struct rj_ask ask;
    rj_ask_bound(&ask, &name, code);
    if (!call(caller, &ask) || !require_success(caller, "read the offsets of topic")) {
        return false;
    }
    int64_t offset = 0;
    enum rj_err err = rj_answer_offset(&caller->reply, &offset);
    *out = (uint64_t)offset;
    return err == RJ_OK ||
           rj_problem_set(&caller->session->problem, "the reply to %s has no offset",
                          rj_request_code_name(code));
}

bool rj_admin_read_ranges(struct rj_session *session, struct rj_queue_range *out)
{
    struct caller caller;
    bool ok = caller_open(&caller, session, session->broker_address);
    for (size_t queue = 0; ok && queue < session->options->queues; queue++) {
        ok = read_offset(&caller, RJ_REQUEST_GET_MIN_OFFSET, queue, &out[queue].min) &&
             read_offset(&caller, RJ_REQUEST_GET_MAX_OFFSET, queue, &out[queue].max);
    }
    rj_link_close(&caller.link);
    return ok;
}
