/* Requests that the control plane makes of its own data plane, with no connection.
 * Thread: any of the control plane, unless stated. */
#pragma once
#include <pthread.h>

#include "dataplane/core/request.h"

/* Those that nobody waits for any more count until they end. */
#define RJ_MAX_ERRANDS 128

struct rj_errand {
    struct rj_request req; /* The caller's before it starts, and once it has ended. */
    struct rj_peer peer;
    uint64_t ended_ns;
    struct rj_plant *plant;
    /* Under the lock of all errands. */
    LIST_ENTRY(rj_errand) among_all;
    bool running;
    bool abandoned;
    uint8_t frame[];
};

struct rj_errands {
    struct rj_inbox for_io; /* Of the first I/O role. */
    pthread_mutex_t lock;
    pthread_cond_t ended;
    LIST_HEAD(, rj_errand) all;
    unsigned count;
    bool hurried;
    pthread_mutex_t reader;
};

void rj_errands_init(struct rj_errands *errands);
/* No role runs any more. Ends those that were abandoned. */
void rj_errands_fini(struct rj_errands *errands);

/* One from a client of the broker at `remote`, which takes a copy of `frame`, a Remoting request
 * that answers at once or within a bounded time. NULL when there are too many, or no memory. */
struct rj_errand *rj_errand_create(struct rj_plant *plant, const struct rj_address *remote,
                                   struct rj_slice frame);
/* Puts the frame through the hook chain and the processor table, with the rights of `login`. */
void rj_errand_ask(struct rj_errand *errand, rj_login login);
/* Runs `step` instead, starting on the first dispatcher. It has no frame, and passes no hook. */
void rj_errand_run(struct rj_errand *errand, rj_step_fn *step);
/* False if it is still running after `patience_ms`. */
bool rj_errand_wait(struct rj_errand *errand, uint64_t patience_ms);
/* While this is set, nobody waits. */
void rj_errands_hurry(struct rj_errands *errands, bool hurried);
/* Frees it, now or when it ends. Accepts NULL. */
void rj_errand_release(struct rj_errand *errand);

/* Makes the calling thread an RCU reader, for one thread at a time. It may not wait meanwhile. */
void rj_errands_begin_reading(struct rj_plant *plant);
void rj_errands_end_reading(struct rj_plant *plant);

/* On the first I/O role: sends on those that have been asked, and returns how many. */
unsigned rj_errands_admit(struct rj_station *at);
/* On a dispatcher: the request of an errand is over. */
void rj_errand_end(struct rj_request *req);
