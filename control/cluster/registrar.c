#include "control/cluster/registrar.h"

#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "control/cluster/line.h"
#include "control/process/host.h"
#include "dataplane/core/core.h"
#include "dataplane/core/standing.h"
#include "dataplane/rocketmq/nameserver/bulletin.h"
#include "store/os/clock.h"

#define CONNECT_NS (3 * RJ_NS_PER_S)
#define FAREWELL_NS RJ_NS_PER_S
#define HURRIED_FAREWELL_NS (20 * RJ_NS_PER_MS) /* The next leader will take its place anyway. */
#define MIN_PAUSE_NS (100 * RJ_NS_PER_MS)
#define MAX_PAUSE_NS (3 * RJ_NS_PER_S)

enum standing {
    UNTRIED,
    REGISTERED,
    FAILING
};

/* The thread for one name server. */
struct envoy {
    struct rj_registrar *registrar;
    const struct rj_endpoint *nameserver;
    struct rj_subscriber *subscriber;
    pthread_t thread;
    _Atomic enum standing standing;
    uint64_t pause_ns;
    char label[RJ_ENDPOINT_TEXT_BYTES];
};

struct rj_registrar {
    const struct rj_plan *plan;
    const struct rj_plant *plant;
    struct rj_line_terms terms;
    _Atomic uint64_t stop_ns; /* When to give up on farewells; RJ_NEVER while it runs. */
    sem_t tried;
    unsigned count;
    struct envoy envoys[RJ_MAX_NAMESERVERS];
};

static bool is_stopping(const struct envoy *envoy)
{
    return atomic_load(&envoy->registrar->stop_ns) != RJ_NEVER;
}

/* True if that is news. */
static bool set_standing(struct envoy *envoy, enum standing standing)
{
    enum standing was = atomic_exchange(&envoy->standing, standing);
    if (was == UNTRIED) {
        (void)sem_post(&envoy->registrar->tried);
    }
    return was != standing;
}

static void note_failure(struct envoy *envoy, const char *why)
{
    atomic_store(&envoy->subscriber->announced, RJ_NEVER);
    if (!is_stopping(envoy) && set_standing(envoy, FAILING)) {
        rj_report(RJ_WARNING, "not registered with the name server %s, and will keep trying: %s",
                  envoy->label, why);
    }
}

/* Requests wait only for a name server that answers in good time. Returns when it will not have. */
static uint64_t note_progress(struct envoy *envoy, const struct rj_enrolment *enrolment,
                              uint64_t now_ns)
{
    if (!enrolment->registered) {
        return RJ_NEVER;
    }
    uint64_t late_ns = enrolment->called_ns != RJ_NEVER
                           ? enrolment->called_ns + RJ_BULLETIN_PATIENCE_NS
                           : RJ_NEVER;
    atomic_store(&envoy->subscriber->announced, now_ns < late_ns ? enrolment->announced : RJ_NEVER);
    envoy->pause_ns = MIN_PAUSE_NS;
    if (set_standing(envoy, REGISTERED)) {
        rj_report(RJ_INFO, "registered with the name server %s as %s", envoy->label,
                  enrolment->broker.address);
    }
    return now_ns < late_ns ? late_ns : RJ_NEVER;
}

/* Returns why the connection ended, or NULL after a farewell. */
static const char *converse(struct envoy *envoy, struct rj_line *line,
                            struct rj_enrolment *enrolment)
{
    for (;;) {
        rj_doorbell_reset(&envoy->subscriber->bell);
        uint64_t now_ns = rj_clock_mono_ns();
        uint64_t stop_ns = atomic_load(&envoy->registrar->stop_ns);
        if (enrolment->left || now_ns >= stop_ns) {
            return NULL;
        }
        if (stop_ns != RJ_NEVER) {
            rj_enrolment_leave(enrolment);
        }
        if (rj_enrolment_step(enrolment, now_ns) != RJ_OK) {
            return enrolment->problem;
        }
        uint64_t deadline_ns = rj_min(rj_min(stop_ns, note_progress(envoy, enrolment, now_ns)),
                                      rj_enrolment_deadline_ns(enrolment));
        size_t sent = 0;
        struct rj_slice received;
        if (rj_line_exchange(line, rj_builder_slice(&enrolment->output), deadline_ns, &sent,
                             &received) != RJ_OK) {
            return line->problem;
        }
        rj_enrolment_sent(enrolment, sent);
        if (rj_enrolment_receive(enrolment, received) != RJ_OK) {
            return enrolment->problem;
        }
    }
}

/* The first broker listener's. If that takes any address, the one that reaches the name server. */
static struct rj_address own_address(const struct rj_plan *plan, const struct rj_line *line)
{
    const struct rj_listener_settings *listener = plan->dataplane.listeners;
    while (listener->service != RJ_SERVICE_BROKER) {
        listener++;
    }
    struct rj_address address = listener->broker;
    if (address.ip_bytes == 0) {
        address = rj_address_is_wildcard(&listener->bind) ? line->local : listener->bind;
        address.port = listener->broker.port;
    }
    return address;
}

static void enrol(struct envoy *envoy, struct rj_line *line)
{
    const struct rj_plan *plan = envoy->registrar->plan;
    struct rj_address address = own_address(plan, line);
    /* A live cluster would send some of its producers to an address that is their own machine's. */
    if (rj_address_is_loopback(&address) && !rj_address_is_loopback(&line->local)) {
        note_failure(envoy, "it is beyond loopback, and the broker's address is not; set net.bind "
                            "or net.advertise");
        return;
    }
    if (rj_line_secure(line, &envoy->registrar->terms, envoy->nameserver->host) != RJ_OK) {
        note_failure(envoy, line->problem);
        return;
    }
    uint64_t epoch = rj_plant_led_epoch(envoy->registrar->plant);
    if (epoch == 0 && rj_plant_is_replicated(envoy->registrar->plant)) {
        note_failure(envoy, rj_err_text(RJ_ERR_NOT_LEADER));
        return;
    }
    char text[RJ_ADDRESS_TEXT_BYTES];
    struct rj_enrolling_broker broker = {
        .cluster = plan->dataplane.broker.cluster,
        .name = plan->dataplane.broker.name,
        .address = rj_address_format(&address, text),
        .run = envoy->subscriber->bulletin->run,
        .epoch = (int64_t)epoch,
        .voice = rj_line_voice(&envoy->registrar->terms),
    };
    struct rj_enrolment enrolment;
    rj_enrolment_init(&enrolment, &broker, &envoy->subscriber->source, rj_clock_read());
    const char *problem = converse(envoy, line, &enrolment);
    if (problem != NULL) {
        note_failure(envoy, problem);
    }
    rj_enrolment_fini(&enrolment);
}

static void *run_envoy(void *argument)
{
    struct envoy *envoy = argument;
    struct rj_doorbell *bell = &envoy->subscriber->bell;
    for (uint64_t retry_ns = 0;;) {
        rj_doorbell_reset(bell);
        uint64_t now_ns = rj_clock_mono_ns();
        if (is_stopping(envoy)) {
            atomic_store(&envoy->subscriber->announced, RJ_NEVER);
            return NULL;
        }
        if (now_ns < retry_ns) {
            rj_doorbell_wait(bell, (int)((retry_ns - now_ns) / RJ_NS_PER_MS) + 1);
            continue;
        }
        struct rj_line line;
        if (rj_line_open(&line, envoy->nameserver, bell, CONNECT_NS, &envoy->registrar->stop_ns) ==
            RJ_OK) {
            enrol(envoy, &line);
            rj_line_close(&line);
        } else {
            note_failure(envoy, line.problem);
        }
        retry_ns = rj_clock_mono_ns() + envoy->pause_ns;
        envoy->pause_ns = rj_min(2 * envoy->pause_ns, MAX_PAUSE_NS);
    }
}

enum rj_err rj_registrar_create(const struct rj_config *config, const struct rj_plan *plan,
                                struct rj_dataplane *dataplane, struct rj_registrar **out)
{
    struct rj_registrar *registrar = calloc(1, sizeof *registrar);
    if (registrar == NULL) {
        rj_report(RJ_ERROR, "cannot register with name servers: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    if (rj_line_terms_load(&registrar->terms, config) != RJ_OK) {
        free(registrar);
        return RJ_ERR_INVALID;
    }
    registrar->plan = plan;
    registrar->plant = &dataplane->plant;
    registrar->stop_ns = RJ_NEVER;
    (void)sem_init(&registrar->tried, 0, 0);
    for (; registrar->count < config->broker_nameservers.count; registrar->count++) {
        struct envoy *envoy = &registrar->envoys[registrar->count];
        envoy->registrar = registrar;
        envoy->nameserver = &config->broker_nameservers.items[registrar->count];
        envoy->subscriber = &rj_dataplane_bulletin(dataplane)->subscribers[registrar->count];
        envoy->pause_ns = MIN_PAUSE_NS;
        (void)rj_endpoint_format(envoy->nameserver, envoy->label);
        if (rj_host_start_thread("rj-register", &plan->control_cpus, run_envoy, envoy,
                                 &envoy->thread) != RJ_OK) {
            rj_registrar_destroy(registrar);
            return RJ_ERR_SYSTEM;
        }
    }
    if (!rj_plant_is_replicated(registrar->plant)) { /* A leader has its group to attend to. */
        rj_host_await_first_tries(&registrar->tried, registrar->count);
    }
    *out = registrar;
    return RJ_OK;
}

void rj_registrar_destroy(struct rj_registrar *registrar)
{
    if (registrar == NULL) {
        return;
    }
    atomic_store(&registrar->stop_ns, rj_clock_mono_ns() + (rj_plant_is_replicated(registrar->plant)
                                                                ? HURRIED_FAREWELL_NS
                                                                : FAREWELL_NS));
    for (unsigned i = 0; i < registrar->count; i++) {
        rj_doorbell_ring(&registrar->envoys[i].subscriber->bell);
    }
    for (unsigned i = 0; i < registrar->count; i++) {
        (void)pthread_join(registrar->envoys[i].thread, NULL);
    }
    (void)sem_destroy(&registrar->tried);
    free(registrar);
}

void rj_registrar_collect(const struct rj_registrar *registrar, struct rj_sample_sink *sink)
{
    for (unsigned i = 0; i < registrar->count; i++) {
        const struct envoy *envoy = &registrar->envoys[i];
        sink->take(sink, &(struct rj_sample){
                             .name = "ramjet_registered",
                             .help = "1 while the broker is registered with that name server.",
                             .labels = {{"nameserver", envoy->label}},
                             .value = atomic_load(&envoy->standing) == REGISTERED,
                         });
    }
}
