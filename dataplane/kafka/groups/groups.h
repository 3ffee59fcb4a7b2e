/* Kafka's groups that have members now. Membership is not stored: after a restart every member is
 * unknown, and joins again. A group's name and offsets are in the store, under group_name.h's name.
 * Thread: the coordinator, except where it says otherwise. */
#pragma once
#include "codec/kafka/group_name.h"
#include "dataplane/core/request.h"
#include "dataplane/kafka/groups/group.h"

/* An immutable picture of a group's members, for other threads. */
struct rj_kafka_roll {
    struct rj_retired retired;
    enum rj_kafka_group_state state;
    struct rj_slice protocol_type;
    size_t count;
    struct rj_kafka_enrolled {
        struct rj_slice id;
        struct rj_address address;
    } members[];
};

/* One turn sees to the deadlines of this many groups at most. */
#define RJ_KAFKA_TICKS_PER_TURN 32

struct rj_kafka_groups {
    struct rj_directory live;
    struct rj_kafka_group_terms terms;
    struct {
        struct rj_kafka_group_alarm *items; /* A heap, with one for each live group. */
        size_t count;
        size_t capacity;
    } alarms;
    /* Passes over the catalog forget the empty groups that have never committed. */
    uint64_t cleaning_ns; /* When the next one starts. */
    uint64_t sweep_ns;    /* When the one under way goes on, or RJ_NEVER. */
    struct rj_directory_sweep sweep;
    bool only_looks; /* The first does, since members may be on their way back. */
    uint64_t ids_made;
};

void rj_kafka_groups_init(struct rj_kafka_groups *groups, const struct rj_plant *plant);
void rj_kafka_groups_fini(struct rj_kafka_groups *groups);

/* A group as a request names it. It points into itself and the frame, so it lasts for one step. */
struct rj_kafka_group_name {
    struct rj_slice id;
    struct rj_slice stored;
    uint8_t memory[RJ_KAFKA_GROUP_NAME_BYTES];
};

/* Any station. Fills in `out`, and checks that the request has one of `actions` on the group. */
enum rj_kafka_error rj_kafka_name_group(const struct rj_station *at, const struct rj_request *req,
                                        struct rj_slice id, unsigned actions,
                                        struct rj_kafka_group_name *out);

/* Sees that the catalog has the group, whose text is its id. RJ_KAFKA_PENDING asks for RJ_RETRY. */
enum rj_kafka_error rj_kafka_store_group(struct rj_station *at,
                                         const struct rj_kafka_group_name *name, bool commits);

/* NULL if it has no members. */
struct rj_kafka_group *rj_kafka_find_group(struct rj_station *at, struct rj_slice stored);
/* The same, made if need be. NULL when there is no memory. */
struct rj_kafka_group *rj_kafka_open_group(struct rj_station *at, struct rj_slice stored);
/* Call it when a step has finished with a group that it may have changed, which may end here. */
void rj_kafka_settle_group(struct rj_station *at, struct rj_kafka_group *group);
/* Has the request step again when the group changes. */
enum rj_verdict rj_kafka_await_group(struct rj_station *at, struct rj_request *req,
                                     struct rj_slice stored);

/* Any RCU reader. NULL if the group has no members. */
const struct rj_kafka_roll *rj_kafka_roll_of(const struct rj_plant *plant, struct rj_slice stored);

/* For struct rj_protocol. */
uint64_t rj_kafka_tend_groups(struct rj_station *at);
void rj_kafka_list_members(const struct rj_plant *plant, struct rj_census *census);
