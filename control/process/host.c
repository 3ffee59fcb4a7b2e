#include "control/process/host.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum rj_err rj_host_prepare(struct rj_host *host)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        sched_getaffinity(0, sizeof host->cpus, &host->cpus) != 0) {
        rj_report(RJ_ERROR, "cannot read the process's CPUs and limits: %s", strerror(errno));
        return RJ_ERR_SYSTEM;
    }
    bool raised = setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0;
    host->max_files = raised ? files.rlim_max : files.rlim_cur;
    return RJ_OK;
}

enum rj_err rj_host_pin(const cpu_set_t *cpus)
{
    if (sched_setaffinity(0, sizeof *cpus, cpus) != 0) {
        rj_report(RJ_ERROR, "cannot move to the CPUs of cores.control: %s", strerror(errno));
        return RJ_ERR_SYSTEM;
    }
    return RJ_OK;
}

void rj_host_yield_to_all(void)
{
    /* The kernel derives the idle class of I/O from this policy. */
    int error = pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    if (error != 0) {
        rj_report(RJ_WARNING, "cannot lower a background thread's priority: %s", strerror(error));
    }
}

enum rj_err rj_host_start_thread(const char *name, const cpu_set_t *cpus, void *(*body)(void *),
                                 void *argument, pthread_t *out)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error == 0) {
        error = pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus);
        if (error == 0) {
            error = pthread_create(out, &attributes, body, argument);
        }
        (void)pthread_attr_destroy(&attributes);
    }
    if (error != 0) {
        rj_report(RJ_ERROR, "cannot start the thread %s: %s", name, strerror(error));
        return RJ_ERR_SYSTEM;
    }
    (void)pthread_setname_np(*out, name);
    return RJ_OK;
}

pthread_t rj_host_need_thread(const char *name, const cpu_set_t *cpus, void *(*body)(void *),
                              void *argument)
{
    pthread_t thread;
    if (rj_host_start_thread(name, cpus, body, argument, &thread) != RJ_OK) {
        _exit(EXIT_FAILURE);
    }
    return thread;
}

void rj_host_await_first_tries(sem_t *tried, unsigned count)
{
    struct timespec until;
    (void)clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec++;
    for (unsigned i = 0; i < count; i++) {
        (void)sem_clockwait(tried, CLOCK_MONOTONIC, &until);
    }
}
