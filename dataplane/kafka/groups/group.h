/* The members of one group and its rebalances, by Kafka's classic protocol. What members subscribe
 * to and are assigned is opaque. Thread: one owner. No I/O and no clock.
 *
 * A call that gives RJ_KAFKA_PENDING has no answer yet: ask again whenever `changes` has grown. */
#pragma once
#include "codec/base/address.h"
#include "codec/kafka/codes.h"
#include "codec/kafka/messages.h"

#define RJ_KAFKA_MAX_MEMBERS 2048
#define RJ_KAFKA_MAX_PROTOCOLS 16
#define RJ_KAFKA_MAX_MEMBER_BYTES (512 * RJ_KIB) /* Its names and metadata; and its assignment. */
#define RJ_KAFKA_MAX_GROUP_BYTES (16 * RJ_MIB)
#define RJ_KAFKA_MIN_SESSION_MS 6000
#define RJ_KAFKA_MAX_SESSION_MS 1800000

enum rj_kafka_group_state {
    RJ_KAFKA_EMPTY,
    RJ_KAFKA_PREPARING,  /* It waits for the members to join. */
    RJ_KAFKA_COMPLETING, /* It waits for the leader's assignments. */
    RJ_KAFKA_STABLE,
};

struct rj_kafka_member {
    struct rj_slice id;
    struct rj_slice instance; /* Its `data` is NULL unless the member is static. */
    struct rj_slice client_id;
    struct rj_slice protocol_type;
    struct rj_address address;
    uint64_t session_ns;
    uint64_t rebalance_ns;
    uint64_t expires_ns;
    bool invited; /* It has been given an id, and is no member until it joins with that. */
    bool waits;   /* For the end of this state, and so it does not expire. */
    size_t bytes;
    struct rj_slice assignment;
    size_t protocol_count;
    struct rj_kafka_named_bytes protocols[]; /* The one that it likes best comes first. */
};

/* What all groups share. */
struct rj_kafka_group_terms {
    uint64_t initial_delay_ns;
    uint64_t spare_bytes;
};

/* It starts zeroed but for `terms`. */
struct rj_kafka_group {
    struct rj_kafka_group_terms *terms;
    enum rj_kafka_group_state state;
    int32_t generation;
    uint64_t changes;
    uint64_t due_ns; /* Nothing falls due before it. */
    struct {
        struct rj_kafka_member **items; /* Oldest first, with those that are invited. */
        size_t count;
        size_t capacity;
    } members;
    /* These two hold in the last two states. */
    struct rj_kafka_member *leader;
    size_t protocol_at; /* Among the leader's. */

    uint64_t bytes;
    uint64_t began_ns;   /* The state. */
    uint64_t gathers_ns; /* A first round stays open until then, for more members. */
};

/* Who asks. For a member without an id yet, `member` is empty. */
struct rj_kafka_identity {
    struct rj_slice member;
    struct rj_slice instance;
};

struct rj_kafka_applicant {
    const struct rj_kafka_join_request *request;
    struct rj_slice new_id; /* For one that has none; it has never been used. */
    bool needs_invitation;  /* It gets that with RJ_KAFKA_MEMBER_ID_REQUIRED, and comes again. */
    struct rj_slice client_id;
    struct rj_address address;
};

void rj_kafka_group_fini(struct rj_kafka_group *group);

/* The member, or NULL and why not. It is valid until the next call that changes the group. */
struct rj_kafka_member *rj_kafka_group_find(const struct rj_kafka_group *group,
                                            struct rj_kafka_identity who,
                                            enum rj_kafka_error *error);

/* It copies what it keeps. After RJ_KAFKA_PENDING, go on with rj_kafka_group_await_round. An
 * immediate RJ_KAFKA_OK means that the generation and its assignments stand. */
enum rj_kafka_error rj_kafka_group_join(struct rj_kafka_group *group,
                                        const struct rj_kafka_applicant *applicant,
                                        uint64_t now_ns);
enum rj_kafka_error rj_kafka_group_await_round(struct rj_kafka_group *group,
                                               struct rj_kafka_identity who, uint64_t now_ns);
enum rj_kafka_error rj_kafka_group_sync(struct rj_kafka_group *group,
                                        const struct rj_kafka_sync_request *request,
                                        uint64_t now_ns);
enum rj_kafka_error rj_kafka_group_heartbeat(struct rj_kafka_group *group,
                                             struct rj_kafka_identity who, int32_t generation,
                                             uint64_t now_ns);
/* A static member can be named by its instance alone. */
enum rj_kafka_error rj_kafka_group_leave(struct rj_kafka_group *group, struct rj_kafka_identity who,
                                         uint64_t now_ns);
/* Whether offsets may be committed. One who is no member gives a negative generation. */
enum rj_kafka_error rj_kafka_group_admit_commit(struct rj_kafka_group *group,
                                                struct rj_kafka_identity who, int32_t generation,
                                                uint64_t now_ns);
/* Call it from `due_ns` on. */
void rj_kafka_group_tick(struct rj_kafka_group *group, uint64_t now_ns);

/* Without those that are only invited. */
size_t rj_kafka_group_size(const struct rj_kafka_group *group);
/* Each is empty while the group has none. */
struct rj_slice rj_kafka_group_protocol_type(const struct rj_kafka_group *group);
struct rj_slice rj_kafka_group_protocol(const struct rj_kafka_group *group);
/* What the member said for that protocol, or NULL. */
const struct rj_slice *rj_kafka_member_metadata(const struct rj_kafka_member *member,
                                                struct rj_slice protocol);
