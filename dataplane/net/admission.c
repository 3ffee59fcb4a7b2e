#include "dataplane/net/admission.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "codec/base/assert.h"

#define UNLIMITED UINT32_MAX

/* An address that has at least one connection. */
struct peer {
    struct rj_address ip; /* First, so that a peer is its own key. */
    uint32_t connections;
};

struct rj_admission {
    struct rj_admission_settings settings;
    pthread_mutex_t lock;
    uint32_t connections;
    void *peers; /* A balanced tree: peers choose their addresses, and could flood a hash. */
};

static int compare_ips(const void *left, const void *right)
{
    const struct rj_address *a = left;
    const struct rj_address *b = right;
    return a->ip_bytes != b->ip_bytes ? a->ip_bytes - b->ip_bytes
                                      : memcmp(a->ip, b->ip, a->ip_bytes);
}

static uint32_t limit_for(const struct rj_admission_settings *settings, const struct rj_address *ip)
{
    for (unsigned i = 0; i < settings->override_count; i++) {
        if (compare_ips(&settings->overrides[i].ip, ip) == 0) {
            return settings->overrides[i].max;
        }
    }
    return settings->max_per_ip == 0 ? UNLIMITED : settings->max_per_ip;
}

static struct peer *find_peer(struct rj_admission *admission, const struct rj_address *ip)
{
    struct peer **node = tfind(ip, &admission->peers, compare_ips);
    return node != NULL ? *node : NULL;
}

static struct peer *add_peer(struct rj_admission *admission, const struct rj_address *ip)
{
    struct peer *peer = malloc(sizeof *peer);
    if (peer == NULL) {
        return NULL;
    }
    *peer = (struct peer){.ip = *ip};
    if (tsearch(peer, &admission->peers, compare_ips) == NULL) {
        free(peer);
        return NULL;
    }
    return peer;
}

static enum rj_admission_verdict enter(struct rj_admission *admission, const struct rj_address *ip)
{
    uint32_t limit = limit_for(&admission->settings, ip);
    struct peer *peer = find_peer(admission, ip);
    if ((peer != NULL ? peer->connections : 0) >= limit) {
        return RJ_OVER_IP_LIMIT;
    }
    if (admission->connections >= admission->settings.max_connections) {
        return RJ_OVER_TOTAL_LIMIT;
    }
    /* Also without a limit, since one can be set while it is connected. */
    peer = peer != NULL ? peer : add_peer(admission, ip);
    if (peer == NULL) {
        return RJ_OVER_TOTAL_LIMIT; /* Without memory there is no room for anyone. */
    }
    peer->connections++;
    admission->connections++;
    return RJ_ADMITTED;
}

enum rj_err rj_admission_create(const struct rj_admission_settings *settings,
                                struct rj_admission **out)
{
    RJ_ASSERT(settings->override_count <= RJ_MAX_IP_LIMITS);
    struct rj_admission *admission = malloc(sizeof *admission);
    if (admission == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *admission = (struct rj_admission){.settings = *settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = admission;
    return RJ_OK;
}

void rj_admission_destroy(struct rj_admission *admission)
{
    if (admission != NULL) {
        tdestroy(admission->peers, free);
        pthread_mutex_destroy(&admission->lock);
        free(admission);
    }
}

void rj_admission_retune(struct rj_admission *admission,
                         const struct rj_admission_settings *settings)
{
    pthread_mutex_lock(&admission->lock);
    admission->settings = *settings;
    pthread_mutex_unlock(&admission->lock);
}

enum rj_admission_verdict rj_admission_enter(struct rj_admission *admission,
                                             const struct rj_address *peer)
{
    pthread_mutex_lock(&admission->lock);
    enum rj_admission_verdict verdict = enter(admission, peer);
    pthread_mutex_unlock(&admission->lock);
    return verdict;
}

void rj_admission_leave(struct rj_admission *admission, const struct rj_address *peer)
{
    pthread_mutex_lock(&admission->lock);
    RJ_ASSERT(admission->connections > 0);
    admission->connections--;
    struct peer *counted = find_peer(admission, peer);
    if (counted != NULL && --counted->connections == 0) {
        (void)tdelete(peer, &admission->peers, compare_ips);
        free(counted);
    }
    pthread_mutex_unlock(&admission->lock);
}

uint32_t rj_admission_count(struct rj_admission *admission)
{
    pthread_mutex_lock(&admission->lock);
    uint32_t connections = admission->connections;
    pthread_mutex_unlock(&admission->lock);
    return connections;
}
