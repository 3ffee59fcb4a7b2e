#include "control/cluster/liaison.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/client/asks.h"
#include "codec/client/routing.h"
#include "codec/rocketmq/codes.h"
#include "control/cluster/line.h"
#include "control/process/host.h"
#include "dataplane/core/core.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "dataplane/kafka/state.h"
#include "store/os/clock.h"

#define REPORT_EVERY_MS 200
#define LOOK_UP_EVERY_MS 10 /* From waiting for an errand, to see whether to stop. */
#define CONNECT_NS RJ_NS_PER_S
#define ROUTE_NS RJ_NS_PER_S
#define ANSWER_NS (3 * RJ_NS_PER_S)
#define FAREWELL_NS RJ_NS_PER_S

struct rj_liaison {
    struct rj_plant *plant;
    const struct rj_endpoints *nameservers;
    struct rj_line_terms terms;
    struct rj_doorbell bell;
    pthread_t thread;
    _Atomic uint64_t stop_ns; /* When to give up on the farewell; RJ_NEVER while it runs. */
    sem_t tried;

    /* The thread's own. */
    struct rj_line line;
    struct rj_frames input;
    int32_t opaque;
    struct rj_endpoint controller; /* Where it last answered; no port if it never has. */
    struct rj_kafka_reporter reporter;
    char problem[256];
};

static bool is_stopping(const struct rj_liaison *liaison)
{
    return atomic_load(&liaison->stop_ns) != RJ_NEVER;
}

static void hang_up(struct rj_liaison *liaison)
{
    rj_line_close(&liaison->line);
    rj_frames_fini(&liaison->input);
}

/* Hangs up too. */
static bool fail(struct rj_liaison *liaison, struct rj_slice why)
{
    (void)snprintf(liaison->problem, sizeof liaison->problem, "%.*s", RJ_SLICE_ARGS(why));
    hang_up(liaison);
    return false;
}

static bool dial(struct rj_liaison *liaison, const struct rj_endpoint *to)
{
    struct rj_line *line = &liaison->line;
    return (rj_line_open(line, to, &liaison->bell, CONNECT_NS, &liaison->stop_ns) == RJ_OK &&
            rj_line_secure(line, &liaison->terms, to->host) == RJ_OK) ||
           fail(liaison, rj_slice_of_text(line->problem));
}

/* NULL, or why there is no reply. */
static const char *await_reply(struct rj_liaison *liaison, struct rj_slice output,
                               uint64_t deadline_ns, struct rj_command *reply)
{
    for (;;) {
        enum rj_err err = rj_frames_next(&liaison->input, reply);
        if (err != RJ_ERR_WAIT) {
            return err == RJ_OK && reply->opaque == liaison->opaque
                       ? NULL
                       : "it does not speak RocketMQ's protocol";
        }
        rj_doorbell_reset(&liaison->bell);
        deadline_ns = rj_min(deadline_ns, atomic_load(&liaison->stop_ns));
        if (rj_clock_mono_ns() >= deadline_ns) {
            return "it does not answer";
        }
        size_t sent = 0;
        struct rj_slice received;
        if (rj_line_exchange(&liaison->line, output, deadline_ns, &sent, &received) != RJ_OK) {
            return liaison->line.problem;
        }
        output = rj_slice_after(output, sent);
        if (!rj_frames_put(&liaison->input, received)) {
            return rj_err_text(RJ_ERR_NO_MEMORY);
        }
    }
}

/* The body of the reply is valid until the next call, or until it hangs up. */
static bool call(struct rj_liaison *liaison, const struct rj_ask *ask, uint64_t patience_ns,
                 struct rj_slice *body)
{
    struct rj_voice voice = rj_line_voice(&liaison->terms);
    struct rj_builder out = rj_builder_growing();
    liaison->opaque = liaison->opaque % INT32_MAX + 1;
    rj_ask_encode(&out, &voice, ask, liaison->opaque);
    rj_builder_put(&out, ask->body);
    struct rj_command reply = {0};
    const char *problem = out.failed ? rj_err_text(RJ_ERR_NO_MEMORY)
                                     : await_reply(liaison, rj_builder_slice(&out),
                                                   rj_clock_mono_ns() + patience_ns, &reply);
    rj_builder_fini(&out);
    if (problem != NULL) {
        return fail(liaison, rj_slice_of_text(problem));
    }
    *body = rj_command_body(&reply);
    return reply.code == RJ_REPLY_SUCCESS || fail(liaison, rj_command_remark(&reply));
}

/* Every broker registers a topic of its own name. */
static bool look_up(struct rj_liaison *liaison, const struct rj_endpoint *nameserver)
{
    const char *name = liaison->plant->settings.kafka.controller;
    struct rj_ask ask;
    rj_ask_route(&ask, rj_slice_of_text(name));
    struct rj_slice route = {0};
    struct rj_routing *routing = NULL;
    struct rj_endpoints found = {0};
    if (dial(liaison, nameserver) && call(liaison, &ask, ROUTE_NS, &route) &&
        rj_routing_decode(route, &routing) == RJ_OK) {
        const struct rj_routing_broker *broker = rj_routing_find(routing, name);
        if (broker == NULL || !rj_endpoints_parse(rj_slice_of_text(broker->address), &found)) {
            found.count = 0;
        }
        free(routing);
    }
    hang_up(liaison);
    if (found.count > 0) {
        liaison->controller = found.items[0];
    }
    return found.count > 0;
}

/* The last known address serves while the name servers are down. */
static bool reach_controller(struct rj_liaison *liaison)
{
    unsigned i = 0;
    while (i < liaison->nameservers->count && !look_up(liaison, &liaison->nameservers->items[i])) {
        i++;
    }
    return liaison->controller.port != 0
               ? dial(liaison, &liaison->controller)
               : fail(liaison, RJ_LITERAL("no name server has a broker of that name"));
}

/* Each errand ends before the next report is made, so that none overtakes another. */
static bool complete(struct rj_liaison *liaison, struct rj_errand *errand)
{
    bool ended = false;
    while (errand != NULL && !(ended = rj_errand_wait(errand, LOOK_UP_EVERY_MS)) &&
           !is_stopping(liaison)) {
    }
    const char *problem =
        ended ? rj_kafka_errand_outcome(errand, &liaison->reporter) : "the broker is too busy";
    rj_errand_release(errand);
    return problem == NULL || fail(liaison, rj_slice_of_text(problem));
}

static bool report(struct rj_liaison *liaison, bool up)
{
    struct rj_plant *plant = liaison->plant;
    bool controls = rj_kafka_is_controller(&plant->settings);
    if (!controls && liaison->line.fd < 0 && !reach_controller(liaison)) {
        return false;
    }
    struct rj_builder out = rj_builder_growing();
    rj_kafka_report_compose(plant, &liaison->reporter, up, &out);
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_KAFKA_REPORT, NULL);
    ask.body = rj_builder_slice(&out);
    struct rj_slice answer = {0};
    bool done = false;
    if (out.failed) {
        done = fail(liaison, rj_slice_of_text(rj_err_text(RJ_ERR_NO_MEMORY)));
    } else if (controls) {
        done = complete(liaison, rj_kafka_report_to_self(plant, ask.body));
    } else if (call(liaison, &ask, ANSWER_NS, &answer)) {
        done = answer.len > 0 ? !up || complete(liaison, rj_kafka_chart_adopt(plant, answer))
                              : fail(liaison, RJ_LITERAL("its answer is empty"));
    }
    rj_builder_fini(&out);
    return done;
}

static void *run(void *argument)
{
    struct rj_liaison *liaison = argument;
    struct rj_kafka_cluster *cluster = &liaison->plant->kafka->cluster;
    const char *controller = liaison->plant->settings.kafka.controller;
    char told[sizeof liaison->problem] = "";
    uint64_t heard_ns = rj_clock_mono_ns();
    for (bool first = true; !is_stopping(liaison); first = false) {
        if (report(liaison, true)) {
            heard_ns = rj_clock_mono_ns();
            if (first || told[0] != '\0') {
                rj_report(RJ_INFO, "node %u of the Kafka cluster of %s", cluster->self, controller);
            }
            told[0] = '\0';
        } else if (!is_stopping(liaison) && strcmp(told, liaison->problem) != 0) {
            memcpy(told, liaison->problem, sizeof told);
            rj_report(RJ_WARNING,
                      "cannot report to the Kafka controller %s, and will keep trying: %s",
                      controller, told);
        }
        cluster->controller_is_lost = rj_clock_mono_ns() > heard_ns + RJ_KAFKA_SILENCE_NS;
        if (first) {
            (void)sem_post(&liaison->tried);
        }
        rj_doorbell_reset(&liaison->bell);
        if (!is_stopping(liaison)) {
            rj_doorbell_wait(&liaison->bell, REPORT_EVERY_MS);
        }
    }
    if (liaison->line.fd >= 0 && !rj_plant_is_replicated(liaison->plant)) {
        (void)report(liaison, false);
    }
    hang_up(liaison);
    return NULL;
}

static enum rj_err leave(struct rj_liaison *liaison)
{
    if (!complete(liaison, rj_kafka_chart_adopt(liaison->plant, RJ_LITERAL("")))) {
        rj_report(RJ_ERROR, "cannot leave the Kafka cluster: %s", liaison->problem);
        return RJ_ERR_IO;
    }
    rj_report(RJ_INFO, "the broker is in no Kafka cluster; kafka.leave_cluster can be removed");
    return RJ_OK;
}

static enum rj_err start(struct rj_liaison *liaison, const struct rj_config *config,
                         const struct rj_plan *plan)
{
    enum rj_err err = rj_line_terms_load(&liaison->terms, config);
    if (err != RJ_OK || (err = rj_doorbell_init(&liaison->bell)) != RJ_OK) {
        return err;
    }
    (void)sem_init(&liaison->tried, 0, 0);
    err = rj_host_start_thread("rj-kafka", &plan->control_cpus, run, liaison, &liaison->thread);
    if (err != RJ_OK) {
        rj_doorbell_fini(&liaison->bell);
        return err;
    }
    if (!rj_plant_is_replicated(liaison->plant)) { /* A leader has its group to attend to. */
        rj_host_await_first_tries(&liaison->tried, 1);
    }
    return RJ_OK;
}

enum rj_err rj_liaison_create(const struct rj_config *config, const struct rj_plan *plan,
                              struct rj_dataplane *dataplane, struct rj_liaison **out)
{
    bool leaves = plan->dataplane.kafka.leaves_cluster;
    *out = NULL;
    if (!leaves && !rj_kafka_is_clustered(&plan->dataplane)) {
        return RJ_OK;
    }
    struct rj_liaison *liaison = calloc(1, sizeof *liaison);
    if (liaison == NULL) {
        rj_report(RJ_ERROR, "cannot join the Kafka cluster: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    liaison->plant = &dataplane->plant;
    liaison->nameservers = &config->broker_nameservers;
    liaison->stop_ns = RJ_NEVER;
    liaison->line.fd = -1;
    enum rj_err err = leaves ? leave(liaison) : start(liaison, config, plan);
    if (leaves || err != RJ_OK) {
        free(liaison);
    } else {
        *out = liaison;
    }
    return err;
}

void rj_liaison_destroy(struct rj_liaison *liaison)
{
    if (liaison == NULL) {
        return;
    }
    /* A replica group says no farewell, since its next leader carries on. */
    atomic_store(&liaison->stop_ns,
                 rj_clock_mono_ns() + (rj_plant_is_replicated(liaison->plant) ? 0 : FAREWELL_NS));
    rj_doorbell_ring(&liaison->bell);
    (void)pthread_join(liaison->thread, NULL);
    (void)sem_destroy(&liaison->tried);
    rj_doorbell_fini(&liaison->bell);
    free(liaison);
}
