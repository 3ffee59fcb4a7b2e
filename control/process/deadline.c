#include "control/process/deadline.h"

#include <stdlib.h>
#include <unistd.h>

#include "control/process/host.h"
#include "store/os/clock.h"
#include "store/os/report.h"

/* The report itself blocks if it goes to that disk, and then SIGALRM ends the process. */
#define REPORT_PATIENCE_S 5

static uint64_t deadline_ns;

static void *run_deadline(void *unused)
{
    (void)unused;
    while (rj_clock_nap_before(deadline_ns)) {
    }
    (void)alarm(REPORT_PATIENCE_S);
    rj_report(RJ_ERROR, "the stop has outlasted store.stop_timeout, most likely because the disk "
                        "does not answer; ending now, and the next start will recover");
    _exit(EXIT_FAILURE);
}

void rj_deadline_start(uint64_t timeout_ns, const cpu_set_t *cpus)
{
    deadline_ns = rj_clock_mono_ns() + timeout_ns;
    pthread_t thread;
    if (rj_host_start_thread("rj-deadline", cpus, run_deadline, NULL, &thread) == RJ_OK) {
        (void)pthread_detach(thread);
    }
}
