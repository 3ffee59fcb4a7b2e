/* The command line of ramjet-perf. */
#pragma once
#include <stdio.h>

#include "codec/client/tls.h"
#include "perf/load/problem.h"

#define RJ_LOAD_MAX_SUBSCRIBERS 100000

enum rj_load_mode {
    RJ_LOAD_SEND,
    RJ_LOAD_PULL,
    RJ_LOAD_E2E,
    RJ_LOAD_POP
};

/* The DPDK port that carries the load. */
struct rj_load_port {
    const char *device; /* NULL for the kernel's sockets. */
    const char *address;
    const char *gateway;  /* NULL for none. */
    const char *eal_args; /* NULL for what suits a virtual device. */
    uint64_t mtu;
    uint64_t spin_ns;
};

/* Texts borrow from the arguments. */
struct rj_load_options {
    enum rj_load_mode mode;
    const char *nameserver; /* Exactly one of these two is set. */
    const char *broker;
    const char *broker_name; /* NULL for any. */
    const char *topic;
    const char *group;
    const char *credentials; /* A file; NULL to sign nothing. */
    struct rj_trust_terms trust;
    uint64_t queues;
    uint64_t topics; /* 0 for the one that has no number in its name. */
    uint64_t groups; /* The same. */
    uint64_t connections;
    uint64_t subscribers; /* Who gets each message in `e2e`. */
    uint64_t window;
    uint64_t body_bytes;
    uint64_t properties;
    uint64_t batch;
    uint64_t one_in;
    uint64_t rate;        /* 0 for a closed loop. */
    uint64_t duration_ns; /* 0 for no limit. */
    uint64_t count;       /* 0 for no limit. */
    uint64_t warmup_ns;
    uint64_t timeout_ns;
    uint64_t delay_ns; /* 0 for no timers. */
    uint64_t spread_ns;
    struct rj_load_port port;
    bool kafka;
    bool stomp;
    bool nats;
    bool escaped;
    bool together;
    bool transactional;
    bool sql;
    bool tag;
    bool binary;
    bool tls;
    bool no_create;
    bool json;
    bool quiet;
    bool help; /* With this or the next, the rest is not checked. */
    bool version;
};

/* One for each queue and group. */
static inline uint64_t rj_load_readers(const struct rj_load_options *options)
{
    return options->queues * rj_max(options->groups, 1);
}

/* The messages in each send. */
static inline uint64_t rj_load_send_batch(const struct rj_load_options *options)
{
    return options->mode == RJ_LOAD_SEND ? options->batch : 1;
}

/* `args` leaves out the program's name. */
RJ_MUST_USE bool rj_load_options_parse(int count, const char *const *args,
                                       struct rj_load_options *out, struct rj_problem *problem);
void rj_load_options_print_help(FILE *to);
const char *rj_load_mode_name(enum rj_load_mode mode);
