#include "perf/load/run.h"

#include "perf/load/admin.h"
#include "perf/load/kafka/fetcher.h"
#include "perf/load/kafka/producer.h"
#include "perf/load/nats/publisher.h"
#include "perf/load/popper.h"
#include "perf/load/reader.h"
#include "perf/load/report.h"
#include "perf/load/sender.h"
#include "perf/load/stomp/audience.h"
#include "perf/load/stomp/consumer.h"
#include "perf/load/stomp/publisher.h"

#define MAX_READY 64

static bool init_stomp(struct rj_run *run)
{
    struct rj_session *session = &run->session;
    if (session->options->mode == RJ_LOAD_PULL) {
        run->reader = rj_load_consumer_create(session);
        return run->reader != NULL;
    }
    if (session->options->mode == RJ_LOAD_E2E &&
        (run->reader = rj_load_audience_create(session)) == NULL) {
        return false;
    }
    run->sender = rj_load_publisher_create(session, run->reader);
    return run->sender != NULL;
}

bool rj_run_init(struct rj_run *run)
{
    enum rj_load_mode mode = run->session.options->mode;
    if (run->session.options->broker != NULL) {
        (void)snprintf(run->session.broker_address, sizeof run->session.broker_address, "%s",
                       run->session.options->broker);
    }
    if (run->session.options->nats) {
        run->sender = rj_load_nats_publisher_create(&run->session);
        return run->sender != NULL;
    }
    if (run->session.options->stomp) {
        return init_stomp(run);
    }
    if (run->session.options->kafka) {
        run->sender = mode == RJ_LOAD_SEND ? rj_load_producer_create(&run->session) : NULL;
        run->reader = mode == RJ_LOAD_PULL ? rj_load_fetcher_create(&run->session) : NULL;
        return !rj_problem_found(&run->session.problem);
    }
    if (!rj_admin_prepare(&run->session)) {
        return false;
    }
    if (mode == RJ_LOAD_POP) {
        run->reader = rj_popper_create(&run->session);
        return run->reader != NULL;
    }
    if (mode != RJ_LOAD_SEND) {
        run->reader = rj_reader_create(&run->session);
    }
    if (mode != RJ_LOAD_PULL && !rj_problem_found(&run->session.problem)) {
        run->sender = rj_sender_create(&run->session);
    }
    return !rj_problem_found(&run->session.problem);
}

void rj_run_fini(struct rj_run *run)
{
    rj_flow_destroy(run->sender);
    rj_flow_destroy(run->reader);
}

/* The flow that the options pace. In `e2e` the other one follows it. */
static struct rj_flow *leader_of(const struct rj_run *run)
{
    return run->sender != NULL ? run->sender : run->reader;
}

static struct rj_flow *follower_of(const struct rj_run *run)
{
    return run->sender != NULL ? run->reader : NULL;
}

static void start(struct rj_run *run)
{
    const struct rj_load_options *options = run->session.options;
    run->started_ns = rj_session_now(&run->session).mono_ns;
    struct rj_pacer pacer = {
        .first_ns = run->started_ns,
        .from_ns = run->started_ns + options->warmup_ns,
        .end_ns = RJ_NEVER,
        .remaining = RJ_NEVER,
    };
    if (follower_of(run) != NULL) {
        rj_flow_start(follower_of(run), pacer);
    }
    if (options->duration_ns != 0) {
        pacer.end_ns = pacer.from_ns + options->duration_ns;
    }
    if (options->count != 0 && run->sender != NULL) {
        uint64_t batch = rj_load_send_batch(options);
        pacer.remaining = (options->count + batch - 1) / batch;
    }
    if (options->rate != 0) {
        pacer.interval_ns = (double)RJ_NS_PER_S / (double)options->rate;
    }
    rj_flow_start(leader_of(run), pacer);
}

/* Once all sends are answered: whether messages have yet to reach the consumer. */
static bool awaits_deliveries(struct rj_run *run)
{
    struct rj_flow *follower = follower_of(run);
    if (follower == NULL) {
        return false;
    }
    uint64_t due = run->sender->tally.messages * run->session.options->subscribers;
    if (follower->tally.messages >= due) {
        return false;
    }
    uint64_t latest_ns = rj_max(follower->tally.last_ns, run->sender->tally.last_ns);
    if (follower->now.mono_ns < latest_ns + run->session.options->timeout_ns) {
        return true;
    }
    rj_tally_fault(&follower->tally, RJ_FAULT_UNDELIVERED, due - follower->tally.messages);
    return false;
}

void rj_run_drive(struct rj_run *run, const volatile sig_atomic_t *stop, FILE *progress)
{
    struct rj_session *session = &run->session;
    struct rj_flow *leader = leader_of(run);
    start(run);
    uint64_t reported_ns = run->started_ns;

    while (!rj_problem_found(&session->problem)) {
        if (*stop) {
            rj_pacer_stop(&leader->pacer);
        }
        uint64_t wake_ns = follower_of(run) != NULL ? rj_flow_step(follower_of(run)) : RJ_NEVER;
        wake_ns = rj_min(wake_ns, rj_flow_step(leader));
        if (rj_problem_found(&session->problem) ||
            (rj_flow_finished(leader) && !awaits_deliveries(run))) {
            break;
        }
        uint64_t now_ns = leader->now.mono_ns;
        if (now_ns >= reported_ns + RJ_NS_PER_S) {
            if (progress != NULL) {
                rj_report_progress(progress, run, reported_ns, now_ns);
            }
            reported_ns = now_ns;
        }
        wake_ns = rj_max(rj_min(wake_ns, reported_ns + RJ_NS_PER_S), now_ns);

        struct rj_net_socket *ready[MAX_READY];
        size_t count = session->net->wait(session->net, wake_ns - now_ns, ready, MAX_READY);
        for (size_t i = 0; i < count; i++) {
            rj_flow_serve(ready[i]);
        }
    }
    if (rj_problem_found(&session->problem)) {
        rj_flow_break_off(leader);
    }
    run->ended_ns = rj_session_now(session).mono_ns;
}

bool rj_run_succeeded(const struct rj_run *run)
{
    return !rj_problem_found(&run->session.problem) &&
           (run->sender == NULL || run->sender->tally.errors == 0) &&
           (run->reader == NULL || run->reader->tally.errors == 0);
}
