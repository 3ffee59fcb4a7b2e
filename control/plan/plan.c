#include "control/plan/plan.h"

#include <inttypes.h>

#define MIN_STORE_SEGMENTS 8
/* Descriptors that clients may not take: the store's, the listeners' and HTTP's, then each core's.
 */
#define RESERVED_FILES 256
#define RESERVED_FILES_PER_CORE 32

static enum rj_err plan_store(const struct rj_config *config, struct rj_store_settings *store)
{
    uint64_t least_bytes = MIN_STORE_SEGMENTS * config->store_segment_size;
    if (config->store_max_size != 0 && config->store_max_size < least_bytes) {
        rj_origin_report(&config->at.store_max_size, RJ_ERROR,
                         "must hold %d segments; raise it to %" PRIu64
                         "MiB, or lower store.segment_size",
                         MIN_STORE_SEGMENTS, least_bytes / RJ_MIB);
        return RJ_ERR_INVALID;
    }
    store->sync = config->store_sync;
    store->sync_interval_ms = config->store_sync_interval / RJ_NS_PER_MS;
    store->segment_bytes = config->store_segment_size;
    store->max_bytes = config->store_max_size;
    store->min_free_bytes = config->store_min_free;
    store->when_full = config->store_when_full;
    store->retention_ms = config->store_retention / RJ_NS_PER_MS;
    store->group_patience_ms = config->store_group_patience / RJ_NS_PER_MS;
    store->checkpoint_bytes = config->store_checkpoint_size;
    store->key_index = config->store_key_index;
    store->keeps_spares = true;
    store->key_index_bytes_per_s = config->store_key_index_bandwidth;
    store->max_topics = (uint32_t)config->broker_max_topics;
    store->max_groups = (uint32_t)config->broker_max_groups;
    return RJ_OK;
}

static void plan_broker(const struct rj_config *config, struct rj_broker_settings *broker)
{
    memcpy(broker->name, config->broker_name, sizeof broker->name);
    memcpy(broker->cluster, config->broker_cluster, sizeof broker->cluster);
    broker->auto_create_topics = config->broker_auto_create_topics;
    broker->auto_create_groups = config->broker_auto_create_groups;
    broker->default_queues = (uint32_t)config->broker_default_queues;
    broker->max_body_bytes = (uint32_t)config->broker_max_message_size;
    broker->young_queue_ms = config->broker_young_queue / RJ_NS_PER_MS;
    broker->transaction_timeout_ms = config->broker_transaction_timeout / RJ_NS_PER_MS;
    broker->transaction_check_interval_ms =
        config->broker_transaction_check_interval / RJ_NS_PER_MS;
    broker->transaction_max_checks = (uint32_t)config->broker_transaction_max_checks;
    broker->delay_level_count = config->broker_delay_levels.count;
    for (unsigned i = 0; i < broker->delay_level_count; i++) {
        broker->delay_levels_ms[i] = config->broker_delay_levels.items[i] / RJ_NS_PER_MS;
    }
}

static enum rj_err plan_connections(const struct rj_config *config, const struct rj_host *host,
                                    struct rj_plan *plan)
{
    struct rj_dataplane_settings *dataplane = &plan->dataplane;
    uint64_t reserved = RESERVED_FILES + (uint64_t)RESERVED_FILES_PER_CORE * dataplane->core_count;
    if (host->max_files <= reserved) {
        rj_report(RJ_ERROR,
                  "the limit of %" PRIu64 " open files leaves none for clients; raise it above "
                  "%" PRIu64 " with ulimit -n or LimitNOFILE",
                  host->max_files, reserved);
        return RJ_ERR_INVALID;
    }
    uint64_t room = host->max_files - reserved;
    uint64_t wanted = config->net_max_connections;
    if (wanted > room) {
        rj_origin_report(&config->at.net_max_connections, RJ_WARNING,
                         "lowered to %" PRIu64 " to fit the limit of %" PRIu64
                         " open files; raise that with ulimit -n or LimitNOFILE",
                         room, host->max_files);
    }
    struct rj_admission_settings *admission = &dataplane->admission;
    admission->max_connections = (uint32_t)rj_min(wanted ? wanted : plan->connection_room, room);
    admission->max_per_ip = (uint32_t)config->net_max_connections_per_ip;
    admission->override_count = config->net_max_connections_overrides.count;
    memcpy(admission->overrides, config->net_max_connections_overrides.items,
           sizeof admission->overrides);
    dataplane->max_connections_per_s = (uint32_t)config->net_max_connection_rate;
    dataplane->max_ip_connections_per_s = (uint32_t)config->net_max_connection_rate_per_ip;
    dataplane->idle_timeout_ms = config->net_idle_timeout / RJ_NS_PER_MS;
    dataplane->send_buffer_bytes = (uint32_t)config->net_send_buffer;
    dataplane->receive_buffer_bytes = (uint32_t)config->net_receive_buffer;
    return RJ_OK;
}

static enum rj_err plan_kafka_cluster(const struct rj_config *config,
                                      struct rj_dataplane_settings *dataplane)
{
    dataplane->kafka.leaves_cluster = config->kafka_leave_cluster;
    if (config->kafka_controller[0] == '\0') {
        return RJ_OK;
    }
    bool controls = strcmp(config->kafka_controller, config->broker_name) == 0;
    bool listens = false;
    const char *problem = NULL;
    for (unsigned i = 0; i < dataplane->listener_count; i++) {
        struct rj_address address = rj_listener_address(&dataplane->listeners[i]);
        bool is_kafka = dataplane->listeners[i].service == RJ_SERVICE_KAFKA;
        listens |= is_kafka;
        if (is_kafka && rj_address_is_wildcard(&address)) {
            problem = "needs an address for each Kafka listener, which other brokers can pass on; "
                      "set net.advertise, kafka.advertise or the listener's advertise";
        }
    }
    if (config->kafka_leave_cluster) {
        problem = "must be `none` while kafka.leave_cluster is set";
    } else if (controls && !listens) {
        problem = "names this broker, which has no Kafka listener";
    } else if (!controls && listens && config->broker_nameservers.count == 0) {
        problem = "names another broker, and there is no name server to find it by; set "
                  "broker.nameservers";
    }
    if (problem != NULL) {
        rj_origin_report(&config->at.kafka_controller, RJ_ERROR, "%s", problem);
        return RJ_ERR_INVALID;
    }
    if (listens) {
        memcpy(dataplane->kafka.controller, config->kafka_controller, RJ_BROKER_NAME_BYTES);
    }
    return RJ_OK;
}

enum rj_err rj_plan_make(const struct rj_config *config, const struct rj_host *host,
                         struct rj_plan *plan)
{
    memset(plan, 0, sizeof *plan);
    plan_broker(config, &plan->dataplane.broker);
    plan->dataplane.stomp = (struct rj_stomp_settings){
        .heartbeat_grace = (uint32_t)config->stomp_heartbeat_grace,
        .max_deliveries = (uint32_t)config->stomp_max_deliveries,
        .session_patience_ms = config->stomp_session_patience / RJ_NS_PER_MS,
    };
    _Static_assert(RJ_WEB_LIST_BYTES == RJ_TEXT_BYTES, "the lists are copied whole");
    memcpy(plan->dataplane.web.origins, config->websocket_origins, RJ_WEB_LIST_BYTES);
    memcpy(plan->dataplane.web.hosts, config->websocket_hosts, RJ_WEB_LIST_BYTES);
    plan->dataplane.kafka.default_partitions = (uint32_t)config->kafka_default_partitions;
    plan->dataplane.kafka.initial_rebalance_delay_ns = config->kafka_initial_rebalance_delay;
    plan->dataplane.nameserver_count = config->broker_nameservers.count;
    bool valid =
        plan_store(config, &plan->store) == RJ_OK && rj_plan_cores(config, host, plan) == RJ_OK &&
        rj_plan_memory(config, plan) == RJ_OK && plan_connections(config, host, plan) == RJ_OK &&
        rj_plan_port(config, plan) == RJ_OK && rj_plan_listeners(config, plan) == RJ_OK &&
        plan_kafka_cluster(config, &plan->dataplane) == RJ_OK &&
        rj_plan_http(config, plan) == RJ_OK && rj_plan_replicas(config, plan) == RJ_OK;
    return valid ? RJ_OK : RJ_ERR_INVALID;
}
