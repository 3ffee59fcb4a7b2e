/* ramjet-perf: a load generator for any broker that speaks Remoting, Kafka, STOMP or NATS. */
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#include "perf/load/net_dpdk.h"
#include "perf/load/report.h"

#define EXIT_USAGE 2

static volatile sig_atomic_t stop;

static void request_stop(int signal)
{
    (void)signal;
    stop = 1;
}

static uint64_t cpu_ns(void)
{
    struct timespec used = {0};
    (void)clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * RJ_NS_PER_S + (uint64_t)used.tv_nsec;
}

static void measure(struct rj_run *run)
{
    const struct rj_load_options *options = run->session.options;
    /* The first signal ends the run with a report, and a second one kills. */
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESETHAND};
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);

    uint64_t before_ns = cpu_ns();
    rj_run_drive(run, &stop, options->quiet ? NULL : stderr);
    (options->json ? rj_report_json : rj_report_text)(stdout, run, cpu_ns() - before_ns);
    if (fflush(stdout) != 0) {
        rj_problem_set(&run->session.problem, "cannot write the result");
    }
}

static bool read_credentials(struct rj_session *session, const char *path)
{
    char text[4096];
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return rj_problem_set(&session->problem, "cannot read %s: %s", path, strerror(errno));
    }
    size_t bytes = fread(text, 1, sizeof text, file);
    (void)fclose(file);
    struct rj_slice name;
    struct rj_slice secret;
    const char *why = rj_credentials_parse(rj_slice_of(text, bytes), &name, &secret);
    why = why != NULL ? why : rj_credentials_init(&session->credentials, name, secret);
    return why == NULL || rj_problem_set(&session->problem, "%s: %s", path, why);
}

static bool secure(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    char problem[RJ_TLS_PROBLEM_BYTES];
    if (options->tls && (session->net->trust = rj_trust_create(&options->trust, problem)) == NULL) {
        return rj_problem_set(&session->problem, "%s", problem);
    }
    return options->credentials == NULL || read_credentials(session, options->credentials);
}

int main(int argc, char **argv)
{
    struct rj_load_options options;
    struct rj_run run = {.session.options = &options};
    struct rj_session *session = &run.session;
    (void)setvbuf(stderr, NULL, _IOLBF, 0);

    if (!rj_load_options_parse(argc - 1, (const char *const *)argv + 1, &options,
                               &session->problem)) {
        (void)fprintf(stderr, "ramjet-perf: %s\nTry ramjet-perf --help.\n", session->problem.text);
        return EXIT_USAGE;
    }
    if (options.help) {
        rj_load_options_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (options.version) {
        (void)puts("ramjet-perf " RJ_VERSION);
        return EXIT_SUCCESS;
    }

    if (getrandom(&session->run_id, sizeof session->run_id, 0) != sizeof session->run_id) {
        rj_problem_set(&session->problem, "cannot get random bytes");
    } else if (options.port.device != NULL) {
        session->net = rj_net_create_dpdk(&options, &session->problem);
    } else {
        session->net = rj_net_create_kernel(&session->problem);
    }
    if (session->net != NULL && secure(session) && rj_run_init(&run)) {
        measure(&run);
    }
    if (rj_problem_found(&session->problem)) {
        (void)fprintf(stderr, "ramjet-perf: %s\n", session->problem.text);
    }
    bool succeeded = rj_run_succeeded(&run);
    rj_run_fini(&run);
    if (session->net != NULL) {
        rj_trust_destroy(session->net->trust);
        session->net->destroy(session->net);
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
