/* Divides memory.budget. Every share is at its least with the least budget and at its usual size
 * with the default one, and follows that line up to its cap. The caches take what is left. */
#include <inttypes.h>

#include "control/plan/plan.h"

#define REQUEST_BYTES RJ_KIB
#define SUBSCRIBER_BYTES (2 * RJ_KIB)
#define CONNECTION_BYTES (2 * RJ_KIB)
/* OpenSSL's state in the middle of a handshake, which is the most that it keeps. */
#define TLS_CONNECTION_BYTES (64 * RJ_KIB)

enum holder {
    PROCESS,
    EACH_IO,
    EACH_DISPATCHER
};

enum share {
    PROGRAM, /* Code, stacks and the key indexer. */
    EAL,
    LINKS, /* The buffers between the members of a replica group. */
    LOG_BUFFER,
    CATALOG,
    MEMBERS,
    CONNECTIONS,
    SUBSCRIBERS,
    RECEIVE,
    IO_POOL,
    REQUESTS,
    REPLY_POOL,
    QUEUES,
    INDEX,
    CACHE,
    SHARE_COUNT
};

static const struct rule {
    enum holder holder;
    bool power_of_two;
    uint64_t least_mib;
    uint64_t usual_mib;
    uint64_t most_mib;
} plain_rules[SHARE_COUNT] = {
    [PROGRAM] = {PROCESS, false, 40, 40, 40},
    [EAL] = {PROCESS, true, 4, 8, 64},
    [LINKS] = {PROCESS, false, 16, 16, 16},
    [LOG_BUFFER] = {PROCESS, true, 32, 64, 1024},
    [CATALOG] = {PROCESS, false, 4, 16, 1024},
    [MEMBERS] = {PROCESS, false, 4, 16, 512},
    [CONNECTIONS] = {EACH_IO, false, 2, 24, 128},
    [SUBSCRIBERS] = {EACH_IO, false, 2, 24, 400},
    [RECEIVE] = {EACH_IO, true, 4, 16, 64},
    [IO_POOL] = {EACH_IO, false, 64, 72, 2048},
    [REQUESTS] = {EACH_IO, true, 4, 32, 128},
    [REPLY_POOL] = {EACH_DISPATCHER, false, 16, 64, 1024},
    [QUEUES] = {EACH_DISPATCHER, false, 8, 40, 2048},
    [INDEX] = {EACH_DISPATCHER, false, 8, 32, 1024},
    [CACHE] = {EACH_DISPATCHER, false, 16, 64, UINT64_MAX},
};

static uint64_t connection_bytes(const struct rj_config *config)
{
    return config->tls_certificate[0] != '\0' ? TLS_CONNECTION_BYTES : CONNECTION_BYTES;
}

/* A number of connections that is set has its memory under any budget. */
static void fit_connections(const struct rj_config *config, unsigned io_count, struct rule *rule)
{
    uint64_t factor = connection_bytes(config) / CONNECTION_BYTES;
    uint64_t wanted_bytes = config->net_max_connections * connection_bytes(config);
    uint64_t wanted_mib = rj_align_up((wanted_bytes + io_count - 1) / io_count, RJ_MIB) / RJ_MIB;
    rule->least_mib = wanted_mib > 0 ? wanted_mib : rule->least_mib * factor;
    rule->usual_mib = wanted_mib > 0 ? wanted_mib : rule->usual_mib * factor;
    rule->most_mib = wanted_mib > 0 ? wanted_mib : rule->most_mib * factor;
}

enum rj_err rj_plan_memory(const struct rj_config *config, struct rj_plan *plan)
{
    struct rule rules[SHARE_COUNT];
    memcpy(rules, plain_rules, sizeof rules);
    fit_connections(config, plan->io_count, &rules[CONNECTIONS]);
    if (config->cluster_etcd.count == 0) {
        rules[LINKS] = (struct rule){.holder = PROCESS};
    }
    const uint64_t holders[] = {
        [PROCESS] = 1, [EACH_IO] = plan->io_count, [EACH_DISPATCHER] = plan->store.shard_count};
    uint64_t least_mib = 0;
    uint64_t usual_mib = 0;
    for (const struct rule *rule = rules; rule < rules + SHARE_COUNT; rule++) {
        least_mib += rule->least_mib * holders[rule->holder];
        usual_mib += rule->usual_mib * holders[rule->holder];
    }
    uint64_t budget_mib = config->memory_budget ? config->memory_budget / RJ_MIB : usual_mib;
    if (budget_mib < least_mib) {
        rj_origin_report(&config->at.memory_budget, RJ_ERROR,
                         "too small; %u I/O and %u dispatch roles need at least %" PRIu64 "MiB%s",
                         plan->io_count, plan->store.shard_count, least_mib,
                         config->net_max_connections > 0 ? " for this net.max_connections" : "");
        return RJ_ERR_INVALID;
    }

    uint64_t bytes[SHARE_COUNT];
    uint64_t left_mib = budget_mib;
    for (enum share share = PROGRAM; share < CACHE; share++) {
        const struct rule *rule = &rules[share];
        uint64_t above_mib = (rule->usual_mib - rule->least_mib) * (budget_mib - least_mib) /
                             (usual_mib - least_mib);
        uint64_t mib = rj_min(rule->least_mib + above_mib, rule->most_mib);
        if (rule->power_of_two) {
            mib = UINT64_C(1) << (63 - __builtin_clzll(mib));
        }
        bytes[share] = mib * RJ_MIB;
        left_mib -= mib * holders[rule->holder];
    }
    plan->budget_bytes = budget_mib * RJ_MIB;
    plan->eal_bytes = bytes[EAL];
    plan->store.buffer_bytes = bytes[LOG_BUFFER];
    plan->connection_room = bytes[CONNECTIONS] * plan->io_count / connection_bytes(config);
    plan->dataplane.max_subscribers = (uint32_t)(bytes[SUBSCRIBERS] / SUBSCRIBER_BYTES);
    plan->store.catalog_bytes = bytes[CATALOG];
    plan->store.queue_bytes = bytes[QUEUES];
    plan->store.index_bytes = bytes[INDEX];
    plan->store.cache_bytes = left_mib / plan->store.shard_count * RJ_MIB;
    plan->dataplane.receive_bytes = bytes[RECEIVE];
    plan->dataplane.io_pool_bytes = bytes[IO_POOL] / 2; /* The rest is its overdraft. */
    plan->dataplane.member_bytes = bytes[MEMBERS];
    plan->dataplane.max_requests = (uint32_t)(bytes[REQUESTS] / REQUEST_BYTES);
    plan->dataplane.reply_pool_bytes = bytes[REPLY_POOL];
    return RJ_OK;
}
