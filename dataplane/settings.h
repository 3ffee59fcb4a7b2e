/* What the control plane decides about the data plane. */
#pragma once
#include "codec/base/builder.h"
#include "dataplane/access/access.h"
#include "dataplane/dpdk/port.h"
#include "dataplane/net/admission.h"
#include "dataplane/tls/layer.h"
#include "dataplane/web/web.h"

#define RJ_MAX_CORES 64
#define RJ_MAX_LISTENERS 16
#define RJ_MAX_NAMESERVERS 16
#define RJ_MAX_DELAY_LEVELS 64
#define RJ_BROKER_NAME_BYTES 128
#define RJ_LISTENER_NAME_BYTES 33

/* The roles of one thread. I/O roles and dispatchers are numbered in the order of their cores.
 * Exactly one core has the writer. */
struct rj_core_roles {
    bool io;
    bool dispatch;
    bool write;
};

enum rj_service {
    RJ_SERVICE_NAMESERVER,
    RJ_SERVICE_BROKER,
    RJ_SERVICE_KAFKA,
    RJ_SERVICE_STOMP,
    RJ_SERVICE_WEBSOCKET, /* STOMP over WebSocket and SockJS. */
};

struct rj_listener_settings {
    char name[RJ_LISTENER_NAME_BYTES];
    enum rj_service service;
    struct rj_address bind;
    /* The broker's address as this listener's clients should use it, in routes and message ids.
     * The port is always set. With no IP, it is the local one on which the client reached us. */
    struct rj_address broker;
    enum rj_tls_mode tls;
    /* Each 0 for no limit. The first is 0 for WebSocket, whose sessions outlive connections. */
    uint32_t max_connections;
    uint32_t max_connections_per_s;
    uint64_t io_mask; /* The I/O roles, by number, that serve it. */
    bool dpdk;        /* On the DPDK port, with every I/O role, and not on the kernel. */
};

/* What its clients are told. It is a wildcard if that depends on how they came. */
static inline struct rj_address rj_listener_address(const struct rj_listener_settings *listener)
{
    struct rj_address address = listener->broker.ip_bytes > 0 ? listener->broker : listener->bind;
    address.port = listener->broker.port;
    return address;
}

/* The atomic members can change while the broker runs. */
struct rj_broker_settings {
    char name[RJ_BROKER_NAME_BYTES];
    char cluster[RJ_BROKER_NAME_BYTES];
    _Atomic bool auto_create_topics;
    _Atomic bool auto_create_groups;
    _Atomic uint32_t
        default_queues; /* Of TBW102, and so the most that an auto-created topic gets. */
    _Atomic uint32_t max_body_bytes;    /* At most 6 MiB. */
    _Atomic uint64_t young_queue_ms;    /* A new group reads a queue this young from its start. */
    _Atomic unsigned delay_level_count; /* At least 1. */
    _Atomic uint64_t delay_levels_ms[RJ_MAX_DELAY_LEVELS];
    _Atomic uint64_t transaction_timeout_ms;
    _Atomic uint64_t transaction_check_interval_ms;
    _Atomic uint32_t transaction_max_checks;
};

struct rj_stomp_settings {
    uint32_t heartbeat_grace; /* Intervals of silence. */
    uint32_t max_deliveries;
    uint64_t session_patience_ms;
};

struct rj_kafka_settings {
    uint32_t default_partitions; /* Of a topic that Metadata creates. */
    uint64_t initial_rebalance_delay_ns;
    char controller[RJ_BROKER_NAME_BYTES]; /* Empty for a broker that is in no cluster. */
    bool leaves_cluster;
};

/* How remote tools reach the control plane's configuration, as `key=value` lines. Thread: the slow
 * lane. */
struct rj_config_service {
    void (*list)(struct rj_config_service *service, struct rj_builder *out);
    /* Makes all the changes, or none and says why: RJ_ERR_DENIED for a key that
     * is fixed, and RJ_ERR_INVALID for a bad value. */
    enum rj_err (*change)(struct rj_config_service *service, struct rj_slice lines,
                          struct rj_builder *problem);
    _Atomic uint64_t change_count;
};

struct rj_dataplane_settings {
    unsigned core_count;
    struct rj_core_roles cores[RJ_MAX_CORES];
    uint64_t spin_ns; /* How long an idle core polls before it sleeps; RJ_NEVER for pure polling. */
    unsigned slow_workers;

    unsigned listener_count;
    struct rj_listener_settings listeners[RJ_MAX_LISTENERS];
    struct rj_port_settings port; /* Zeroed without DPDK. */
    /* Borrowed: that port, open, from a caller that runs one data plane after another. With NULL
     * the data plane opens and closes it. */
    struct rj_port *kept_port;
    struct rj_tls_identity *tls; /* Borrowed. It may be NULL if no listener has TLS. */
    struct rj_web_settings web;
    struct rj_admission_settings admission;
    _Atomic uint32_t max_connections_per_s; /* This and the next are 0 for no limit. */
    _Atomic uint32_t max_ip_connections_per_s;
    _Atomic uint64_t idle_timeout_ms; /* 0 for never. */
    uint32_t send_buffer_bytes;
    uint32_t receive_buffer_bytes;

    uint64_t receive_bytes;    /* Each I/O role's shared receive buffers; from 4 MiB. */
    uint64_t io_pool_bytes;    /* Each I/O role's partial frames and unsent replies; from 32 MiB. It
                                  may overdraw as much again. */
    uint64_t reply_pool_bytes; /* Each dispatcher's replies and parked requests; from 16 MiB. */
    uint64_t member_bytes;     /* The members of all groups, and their locks. */
    uint32_t max_subscribers;  /* STOMP subscriptions on each I/O role, at about 2 KiB each. */
    uint32_t max_requests;     /* In flight on each I/O role, at about 1 KiB each; from 4,096. */

    unsigned nameserver_count; /* With which the control plane registers the broker. */
    struct rj_broker_settings broker;
    struct rj_kafka_settings kafka;
    struct rj_stomp_settings stomp;
    struct rj_access_settings access;
    struct rj_config_service *config;    /* Borrowed, or NULL. */
    struct rj_replica_service *replicas; /* Borrowed; NULL outside a replica group. */
};

static inline bool rj_dataplane_uses_dpdk(const struct rj_dataplane_settings *settings)
{
    return settings->port.cores > 0;
}
