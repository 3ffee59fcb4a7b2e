#include "dataplane/net/turnstile.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "codec/base/assert.h"

/* An address that has passed in this second, so there are no more than can connect in one. */
struct visitor {
    uint8_t ip_bytes;
    uint8_t ip[16];
    uint32_t passes;
};

struct rj_turnstile {
    pthread_mutex_t lock;
    uint32_t connections[RJ_TURNSTILE_LISTENERS];
    struct second {
        uint64_t number;
        uint32_t passes;
        uint32_t listener_passes[RJ_TURNSTILE_LISTENERS];
        void *visitors; /* A balanced tree: peers choose their addresses. */
    } second;
};

struct rj_turnstile *rj_turnstile_create(void)
{
    struct rj_turnstile *turnstile = malloc(sizeof *turnstile);
    if (turnstile != NULL) {
        *turnstile = (struct rj_turnstile){.lock = PTHREAD_MUTEX_INITIALIZER};
    }
    return turnstile;
}

void rj_turnstile_destroy(struct rj_turnstile *turnstile)
{
    if (turnstile != NULL) {
        tdestroy(turnstile->second.visitors, free);
        pthread_mutex_destroy(&turnstile->lock);
        free(turnstile);
    }
}

static int compare_visitors(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct visitor, ip) + sizeof((struct visitor *)NULL)->ip);
}

/* Counts the address, unless it is at the limit or there is no memory. */
static bool visit(struct second *second, const struct rj_address *peer, uint32_t limit)
{
    struct visitor *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL) {
        return false;
    }
    fresh->ip_bytes = peer->ip_bytes;
    memcpy(fresh->ip, peer->ip, peer->ip_bytes);
    struct visitor **found = tsearch(fresh, &second->visitors, compare_visitors);
    bool passes = found != NULL && (*found)->passes < limit;
    if (passes) {
        (*found)->passes++;
    }
    if (found == NULL || *found != fresh) {
        free(fresh);
    }
    return passes;
}

static bool is_at(uint32_t count, uint32_t limit)
{
    return limit != 0 && count >= limit;
}

static enum rj_turnstile_verdict pass(struct rj_turnstile *turnstile,
                                      const struct rj_turnstile_limits *limits, unsigned listener,
                                      const struct rj_address *peer)
{
    struct second *second = &turnstile->second;
    if (is_at(turnstile->connections[listener], limits->listener_connections)) {
        return RJ_OVER_LISTENER_LIMIT;
    }
    if (is_at(second->listener_passes[listener], limits->listener_per_s)) {
        return RJ_OVER_LISTENER_RATE;
    }
    if (is_at(second->passes, limits->per_s)) {
        return RJ_OVER_RATE;
    }
    if (limits->per_ip_per_s != 0 && !visit(second, peer, limits->per_ip_per_s)) {
        return RJ_OVER_IP_RATE;
    }
    second->passes++;
    second->listener_passes[listener]++;
    turnstile->connections[listener] += limits->listener_connections != 0;
    return RJ_PASSED;
}

enum rj_turnstile_verdict rj_turnstile_pass(struct rj_turnstile *turnstile,
                                            const struct rj_turnstile_limits *limits,
                                            unsigned listener, const struct rj_address *peer,
                                            uint64_t now_ns)
{
    RJ_ASSERT(listener < RJ_TURNSTILE_LISTENERS);
    pthread_mutex_lock(&turnstile->lock);
    if (now_ns / RJ_NS_PER_S > turnstile->second.number) {
        tdestroy(turnstile->second.visitors, free);
        turnstile->second = (struct second){.number = now_ns / RJ_NS_PER_S};
    }
    enum rj_turnstile_verdict verdict = pass(turnstile, limits, listener, peer);
    pthread_mutex_unlock(&turnstile->lock);
    return verdict;
}

void rj_turnstile_leave(struct rj_turnstile *turnstile, unsigned listener)
{
    pthread_mutex_lock(&turnstile->lock);
    RJ_ASSERT(turnstile->connections[listener] > 0);
    turnstile->connections[listener]--;
    pthread_mutex_unlock(&turnstile->lock);
}
