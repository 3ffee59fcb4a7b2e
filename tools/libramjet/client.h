/* What the parts of one client share. */
#pragma once
#include "tools/libramjet/engine.h"
#include "tools/libramjet/producer.h"

struct rj_awaited;

struct ramjet_client {
    struct rj_engine engine;
    struct rj_producer producer;
    struct rj_engine_events events;
    struct rj_credentials credentials;
    char *id;
    uint64_t route_refresh_ns;

    pthread_mutex_t lock; /* Guards the lists, and is taken before a consumer's. */
    LIST_HEAD(, ramjet_consumer) consumers;
    LIST_HEAD(, rj_awaited) awaited;
};

/* Hands a pushed reply to the ramjet_request that waits for it. Returns the code to answer with. */
int32_t rj_client_take_reply(struct ramjet_client *client, const struct rj_command *push);
