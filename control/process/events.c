#include "control/process/events.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "store/os/report.h"

enum rj_err rj_events_init(struct rj_events *events)
{
    /* A closed pipe or a file size limit then fails the write, which can be reported. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    sigset_t taken;
    (void)sigemptyset(&taken);
    (void)sigaddset(&taken, SIGTERM);
    (void)sigaddset(&taken, SIGINT);
    (void)sigaddset(&taken, SIGHUP);
    (void)pthread_sigmask(SIG_BLOCK, &taken, NULL);
    events->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    events->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (events->signal_fd < 0 || events->news_fd < 0) {
        rj_report(RJ_ERROR, "cannot watch for signals: %s", strerror(errno));
        rj_events_fini(events);
        return RJ_ERR_SYSTEM;
    }
    return RJ_OK;
}

void rj_events_fini(struct rj_events *events)
{
    if (events->signal_fd >= 0) {
        (void)close(events->signal_fd);
    }
    if (events->news_fd >= 0) {
        (void)close(events->news_fd);
    }
}

void rj_events_post(struct rj_events *events)
{
    (void)eventfd_write(events->news_fd, 1);
}

int rj_events_wait(struct rj_events *events, int timeout_ms)
{
    struct pollfd watches[] = {{events->news_fd, POLLIN, 0}, {events->signal_fd, POLLIN, 0}};
    for (;;) {
        eventfd_t posts = 0;
        if (eventfd_read(events->news_fd, &posts) == 0) {
            return RJ_EVENT_NEWS;
        }
        struct signalfd_siginfo info;
        if (read(events->signal_fd, &info, sizeof info) == sizeof info) {
            return (int)info.ssi_signo;
        }
        if (poll(watches, RJ_COUNT_OF(watches), timeout_ms) == 0) {
            return RJ_EVENT_TIMEOUT;
        }
    }
}
