/* A broker or name server, and the one connection to it, which is made whenever a request needs it.
 * Thread: the engine's. */
#pragma once
#include "tools/libramjet/conduit.h"
#include "tools/libramjet/engine.h"

struct rj_server {
    char address[RJ_HOST_BYTES + 8]; /* Constant, so any thread may read it. */
    struct rj_place place;
    bool names;             /* It is a name server. */
    uint64_t shunned_ns;    /* For the producer: until when it prefers others. */
    uint64_t introduced_ns; /* For the producer: when this connection had its heartbeat, or 0. */
    struct rj_engine *engine;
    struct rj_callee callee;
    struct rj_conduit conduit;
    SLIST_ENTRY(rj_server) known;
    STAILQ_ENTRY(rj_server) next_stirred;

    struct rj_exchange_list waiting; /* For their turn to be written. */
    struct rj_exchange_list leaving; /* Oneway requests in the conduit's output. */
    uint64_t dialled_ns;
    uint64_t heard_ns;
    uint64_t doubted_ns; /* The start of a request that expired with nothing heard since, or 0. */
    bool sent_oneway;    /* On this connection. */
    bool stirred;
    bool watches_output;

    /* A host name is looked up on a thread of its own, which posts `resolved`. */
    bool resolving;
    pthread_t resolver;
    struct rj_task resolved;
    int resolver_status;
    struct addrinfo *found;
    const struct addrinfo *untried;
};

/* NULL without memory. */
struct rj_server *rj_server_create(struct rj_engine *engine, const struct rj_place *place);
/* After the engine's thread has ended. */
void rj_server_destroy(struct rj_server *server);

/* Queues an exchange that is in the engine's table. */
void rj_server_add(struct rj_server *server, struct rj_exchange *exchange);
/* For a server that has left the engine's `stirred`: connects or writes. */
void rj_server_flush(struct rj_server *server);
/* Handles epoll's events. */
void rj_server_serve(struct rj_server *server, uint32_t events);

/* A request that started then has expired. Drops the connection if it seems dead. */
void rj_server_doubt(struct rj_server *server, uint64_t started_ns,
                     const struct ramjet_error *error);
/* Closes the connection, and fails its exchanges in the order of their starts. */
void rj_server_drop(struct rj_server *server, const struct ramjet_error *error);
