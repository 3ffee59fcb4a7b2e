/* The chart of a Kafka cluster: the RJ_CHART objects of the catalog. The controller alone decides
 * them, and every other broker stores a copy. There are three sorts:
 * - A node is a broker, under an id that is never reused. The controller's is RJ_KAFKA_CONTROLLER.
 * - A table numbers a topic's partitions; see partitions.h.
 * - A shelf stands in for a topic of another node, so that the controller's store can keep groups'
 *   offsets in queues of that number. Shelves are not copied.
 * Thread: any RCU reader. */
#pragma once
#include <pthread.h>

#include "codec/rocketmq/names.h"
#include "dataplane/core/request.h"
#include "dataplane/kafka/cluster/partitions.h"

/* Also the id of a broker that is in no cluster. */
#define RJ_KAFKA_CONTROLLER 1
#define RJ_KAFKA_MAX_NODES 256
/* A node that has not been heard for this long is down. */
#define RJ_KAFKA_SILENCE_NS (5 * RJ_NS_PER_S)
#define RJ_KAFKA_MAX_WISHES 64
/* The most that a node takes when it is encoded. */
#define RJ_KAFKA_NODE_BYTES 4096

/* The first byte of an object's name. */
enum rj_chart_sort {
    RJ_CHART_NODE = 'n',
    RJ_CHART_SHELF = 's',
    RJ_CHART_TABLE = 't',
};

#define RJ_CHART_NAME_BYTES (11 + RJ_TOPIC_NAME_MAX_BYTES)

/* What a broker knows of its cluster in memory only. */
struct rj_kafka_cluster {
    _Atomic uint16_t self;           /* Its node, or 0 until it has joined. */
    _Atomic bool controller_is_lost; /* It has been silent. */
    /* The coordinator's, on the controller. */
    uint64_t heard_ns[RJ_KAFKA_MAX_NODES + 1];
    bool was_full;
    /* Topics that clients want created. A station never waits for the lock. */
    pthread_mutex_t lock;
    size_t wish_count;
    char wishes[RJ_KAFKA_MAX_WISHES][RJ_TOPIC_NAME_MAX_BYTES + 1];
};

/* Refuses, with a report, a store whose chart has another controller than the settings. */
RJ_MUST_USE enum rj_err rj_kafka_cluster_init(struct rj_kafka_cluster *cluster,
                                              const struct rj_plant *plant);
void rj_kafka_cluster_fini(struct rj_kafka_cluster *cluster);

/* Its slices borrow from the catalog. */
struct rj_kafka_node {
    bool up;
    uint64_t founding; /* Random, and the same for all nodes of a cluster. */
    struct rj_slice name;
    struct rj_slice listeners;
};

/* These write to `memory`. A topic is given by its stored name, which is valid. */
struct rj_slice rj_chart_node_name(uint16_t id, uint8_t memory[RJ_CHART_NAME_BYTES]);
struct rj_slice rj_chart_table_name(struct rj_slice topic, uint8_t memory[RJ_CHART_NAME_BYTES]);
struct rj_slice rj_chart_shelf_name(struct rj_slice topic, struct rj_kafka_holding holding,
                                    uint8_t memory[RJ_CHART_NAME_BYTES]);

void rj_kafka_node_encode(struct rj_builder *out, const struct rj_kafka_node *node);
/* False if it is malformed. */
bool rj_kafka_node_decode(struct rj_slice text, struct rj_kafka_node *out);
/* Writes a node's `listeners`: the name and the address of each that serves Kafka's clients. */
void rj_kafka_listeners_encode(struct rj_builder *out,
                               const struct rj_dataplane_settings *settings);

/* The members of a node that is a replica group. Each mask has a bit for each seat. */
struct rj_kafka_crew {
    uint64_t epoch;
    uint8_t leader;
    uint8_t seated;
    uint8_t in_sync;
    uint8_t listed; /* Those that clients are told of as brokers. */
};

struct rj_replica_roster;
struct rj_kafka_crew rj_kafka_crew_of(const struct rj_replica_roster *roster);
/* On the leader: adds the crew to `listeners`, and the followers' addresses as far as they fit. */
void rj_kafka_crew_encode(struct rj_builder *out, const struct rj_replica_roster *roster);
/* False, with `out` zeroed, for a node that is a single broker. */
bool rj_kafka_node_crew(const struct rj_kafka_node *node, struct rj_kafka_crew *out);
/* As rj_kafka_node_address, for a follower. */
bool rj_kafka_follower_address(const struct rj_kafka_node *node, unsigned seat,
                               const char *listener, struct rj_address *out);
/* False if the node has no listener of that name. */
bool rj_kafka_node_address(const struct rj_kafka_node *node, const char *listener,
                           struct rj_address *out);

/* Ids have no gaps, so false ends a walk from RJ_KAFKA_CONTROLLER. */
bool rj_chart_node(const struct rj_catalog *catalog, uint16_t id, struct rj_kafka_node *out);
/* 0 for none. */
uint16_t rj_chart_node_named(const struct rj_catalog *catalog, struct rj_slice name);
/* Its text is the table. NULL for none. */
const struct rj_object *rj_chart_table(const struct rj_catalog *catalog, struct rj_slice topic);
const struct rj_object *rj_chart_next_table(const struct rj_catalog *catalog,
                                            struct rj_directory_walk *walk);

static inline struct rj_slice rj_chart_topic_of(const struct rj_object *table)
{
    return rj_slice_after(table->is.name, 1);
}

/* Accepts NULL. */
static inline struct rj_slice rj_chart_runs(const struct rj_object *table)
{
    return table != NULL ? table->is.text : RJ_LITERAL("");
}

static inline bool rj_kafka_is_clustered(const struct rj_dataplane_settings *settings)
{
    return settings->kafka.controller[0] != '\0';
}

/* True also of a broker that is in no cluster. */
static inline bool rj_kafka_is_controller(const struct rj_dataplane_settings *settings)
{
    return !rj_kafka_is_clustered(settings) ||
           strcmp(settings->kafka.controller, settings->broker.name) == 0;
}
