#include "perf/load/rules.h"

#include "codec/client/calls.h"
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/pop.h"
#include "perf/load/filter.h"
#include "perf/load/stamp.h"

#define DEFAULT_DURATION_NS (10 * RJ_NS_PER_S)
#define DEFAULT_QUEUES 8
#define CLOSED_LOOP_WINDOW 128
#define FIXED_RATE_WINDOW 4096
#define POP_WINDOW 4
#define KAFKA_WINDOW 5
#define PULL_BATCH 32
#define MAX_KAFKA_BATCH_BYTES (64 * RJ_MIB)
#define MAX_REMOTING_BATCH_BYTES (8 * RJ_MIB)

static void fill_defaults(struct rj_load_options *out)
{
    out->tls |=
        out->trust.authority != NULL || out->trust.certificate != NULL || out->trust.key != NULL;
    if (out->queues == 0) {
        out->queues = out->stomp || out->nats ? 1 : DEFAULT_QUEUES;
    }
    out->subscribers = rj_max(out->subscribers, out->groups);
    if (out->batch == 0) {
        out->batch = out->kafka || out->mode == RJ_LOAD_SEND ? 1 : PULL_BATCH;
    }
    if (out->mode == RJ_LOAD_PULL) {
        out->window = rj_max(out->window, 1);
        out->connections = rj_min(out->connections, rj_load_readers(out));
        return;
    }
    if (out->mode == RJ_LOAD_POP) {
        out->window = out->window != 0 ? out->window : POP_WINDOW;
        return;
    }
    if (out->window == 0 && out->kafka) {
        out->window = KAFKA_WINDOW;
    } else if (out->window == 0) {
        out->window =
            rj_min(out->rate != 0 && !out->transactional ? FIXED_RATE_WINDOW : CLOSED_LOOP_WINDOW,
                   RJ_CALLS_MAX / out->connections);
    }
    if (out->duration_ns == 0 && out->count == 0) {
        out->duration_ns = DEFAULT_DURATION_NS;
    }
}

static bool check_not_remoting(const struct rj_load_options *out, const char *option,
                               struct rj_problem *problem)
{
    if (out->broker == NULL || out->kafka + out->stomp + out->nats > 1) {
        return rj_problem_set(problem, "%s goes with --broker, and with no other protocol", option);
    }
    return !(out->delay_ns > 0 || out->transactional || rj_filter_is_on(out) || out->binary ||
             out->credentials != NULL || out->topics > 0 || out->groups > 0) ||
           rj_problem_set(problem,
                          "%s takes no --delay, --transactional, --sql, --tag, --topics, --groups, "
                          "--binary or --credentials",
                          option);
}

static bool check_stomp(const struct rj_load_options *out, struct rj_problem *problem)
{
    if (out->mode == RJ_LOAD_POP || (out->mode == RJ_LOAD_SEND && out->batch > 1)) {
        return rj_problem_set(problem, "--stomp has no pop and no --batch");
    }
    if (out->mode == RJ_LOAD_PULL &&
        (out->count == 0 || out->queues > 1 || out->warmup_ns > 0 || out->rate > 0)) {
        return rj_problem_set(
            problem, "pull --stomp needs --count, and takes no --queues, --warmup or --rate");
    }
    if (out->subscribers * out->queues > RJ_LOAD_MAX_SUBSCRIBERS) {
        return rj_problem_set(problem, "--subscribers times --queues must be at most 100k");
    }
    return check_not_remoting(out, "--stomp", problem);
}

static bool check_nats(const struct rj_load_options *out, struct rj_problem *problem)
{
    if (out->mode != RJ_LOAD_SEND || out->batch > 1 || out->properties > 0 || out->tls) {
        return rj_problem_set(problem, "--nats is for send, with no --batch, --properties or TLS");
    }
    return check_not_remoting(out, "--nats", problem);
}

static bool check_kafka(const struct rj_load_options *out, struct rj_problem *problem)
{
    bool pull = out->mode == RJ_LOAD_PULL;
    if (!pull && out->mode != RJ_LOAD_SEND) {
        return rj_problem_set(problem, "--kafka is for send and pull");
    }
    if (!check_not_remoting(out, "--kafka", problem)) {
        return false;
    }
    if (pull && (out->window > 1 || out->batch > 1)) {
        return rj_problem_set(problem, "pull --kafka takes no --window or --batch");
    }
    if (out->batch * out->body_bytes > MAX_KAFKA_BATCH_BYTES) {
        return rj_problem_set(problem, "--batch times --size must be at most 64MiB");
    }
    size_t topic_bytes = strlen(out->topic);
    return (topic_bytes > 0 && topic_bytes < 250) ||
           rj_problem_set(problem, "--topic: a name has 1 to 249 characters");
}

static bool check_shape(const struct rj_load_options *out, struct rj_problem *problem)
{
    bool send = out->mode == RJ_LOAD_SEND;
    bool pull = out->mode == RJ_LOAD_PULL;
    if (out->subscribers > rj_max(out->groups, 1) && !(out->stomp && out->mode == RJ_LOAD_E2E)) {
        return rj_problem_set(problem, "--subscribers is for e2e --stomp");
    }
    if (out->topics > 0 && (!send || out->transactional || out->broker == NULL)) {
        return rj_problem_set(problem,
                              "--topics is for send, with --broker and no --transactional");
    }
    if (out->groups > 0 && !((pull && out->window == 1) || out->mode == RJ_LOAD_E2E)) {
        return rj_problem_set(problem, "--groups is for e2e, and for pull with a --window of 1");
    }
    if (rj_load_readers(out) > RJ_CALLS_MAX) {
        return rj_problem_set(problem, "--groups times --queues must be at most %u", RJ_CALLS_MAX);
    }
    if (rj_filter_is_on(out) && !send && !(pull && out->window == 1 && out->sql != out->tag)) {
        return rj_problem_set(problem, "--sql and --tag are for send, and one of them for pull "
                                       "with a --window of 1");
    }
    if (out->escaped && out->properties == 0) {
        return rj_problem_set(problem, "--escaped needs --properties");
    }
    if (send && !out->kafka && out->batch > 1 &&
        (out->delay_ns > 0 || out->transactional || rj_filter_is_on(out) ||
         out->batch * out->body_bytes > MAX_REMOTING_BATCH_BYTES)) {
        return rj_problem_set(problem, "a --batch to send has at most 8MiB, and no --delay, "
                                       "--transactional, --sql or --tag");
    }
    return true;
}

static bool check(const struct rj_load_options *out, struct rj_problem *problem)
{
    if ((out->nameserver == NULL) == (out->broker == NULL)) {
        return rj_problem_set(problem, "give either --nameserver or --broker");
    }
    if ((out->port.device == NULL) != (out->port.address == NULL)) {
        return rj_problem_set(problem, "--dpdk-device and --dpdk-address need each other");
    }
    if ((out->stomp && !check_stomp(out, problem)) || (out->kafka && !check_kafka(out, problem)) ||
        (out->nats && !check_nats(out, problem)) || !check_shape(out, problem)) {
        return false;
    }
    const char *why = out->kafka ? NULL : rj_topic_name_problem(rj_slice_of_text(out->topic));
    if (why != NULL) {
        return rj_problem_set(problem, "--topic: %s", why);
    }
    why = rj_group_name_problem(rj_slice_of_text(out->group));
    if (why != NULL) {
        return rj_problem_set(problem, "--group: %s", why);
    }
    /* The commits of all halves in flight must fit in one of a link's batches. */
    if (out->transactional && out->window > CLOSED_LOOP_WINDOW) {
        return rj_problem_set(problem,
                              "--transactional takes a --window of up to %d; add "
                              "--connections for more",
                              CLOSED_LOOP_WINDOW);
    }
    if (out->delay_ns > 0 ? out->transactional : out->spread_ns > 0 || out->together) {
        return rj_problem_set(problem, "--spread and --together need --delay, which "
                                       "--transactional excludes");
    }
    bool pull = out->mode == RJ_LOAD_PULL;
    if (out->window * (pull ? out->queues : out->connections) > RJ_CALLS_MAX) {
        return rj_problem_set(problem, "--window times --%s must be at most %u",
                              pull ? "queues" : "connections", RJ_CALLS_MAX);
    }
    if (out->mode == RJ_LOAD_POP &&
        (out->batch > RJ_POP_MAX_MESSAGES || out->binary || out->rate != 0 ||
         out->window * out->connections * out->batch > RJ_CALLS_MAX)) {
        return rj_problem_set(problem,
                              "pop takes a --batch of at most %d and %u messages in flight, and no "
                              "--binary or --rate",
                              RJ_POP_MAX_MESSAGES, RJ_CALLS_MAX);
    }
    if (out->mode == RJ_LOAD_E2E && out->body_bytes < RJ_STAMP_BYTES) {
        return rj_problem_set(problem, "e2e needs a --size of at least %d, to carry the time",
                              RJ_STAMP_BYTES);
    }
    return true;
}

bool rj_load_rules_apply(struct rj_load_options *options, struct rj_problem *problem)
{
    fill_defaults(options);
    return check(options, problem);
}
