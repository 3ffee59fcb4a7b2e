/* What the main thread waits for: a signal, or news from another thread. */
#pragma once
#include "codec/base/error.h"

#define RJ_EVENT_NEWS 0
#define RJ_EVENT_TIMEOUT (-1)

struct rj_events {
    int signal_fd;
    int news_fd;
};

/* Blocks SIGTERM, SIGINT and SIGHUP for good, so call it before any other thread starts. A failure
 * is reported. */
RJ_MUST_USE enum rj_err rj_events_init(struct rj_events *events);
void rj_events_fini(struct rj_events *events);

/* Any thread. */
void rj_events_post(struct rj_events *events);
/* Sleeps until there is one of them, and takes it. Returns the signal or an RJ_EVENT_. A timeout of
 * -1 is none. */
int rj_events_wait(struct rj_events *events, int timeout_ms);
