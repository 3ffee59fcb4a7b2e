/* The named things that the log defines: topics, groups, subscriptions and accounts. Each is
 * immutable, and a change replaces it. Ids are never reused.
 * Thread: any RCU reader may look; shard 0 alone makes changes, through rj_shard_define. */
#pragma once
#include <sys/queue.h>

#include "store/base/counter.h"
#include "store/base/directory.h"
#include "store/log/entry.h"

#define RJ_MAX_OBJECT_NAME_BYTES 512
#define RJ_MAX_OBJECT_TEXT_BYTES (64 * RJ_KIB)
#define RJ_OBJECT_WORDS 12
#define RJ_MAX_KEY_VALUES 4096
#define RJ_MAX_ACCOUNTS 4096
#define RJ_MAX_CHART_OBJECTS 65536
#define RJ_MAX_PENDING_OBJECTS 64

/* The numbers are stored. */
enum rj_object_kind {
    RJ_TOPIC,
    RJ_GROUP,
    RJ_SUBSCRIPTION,
    RJ_KEY_VALUE, /* The name server's; the value is the text. */
    RJ_ACCOUNT,   /* Its text holds keys, which are as secret as a password, and its rights. */
    RJ_CHART,     /* Part of what a cluster's brokers agree on. Its id can stand for a topic's. */
    RJ_OBJECT_KINDS
};

/* Whether objects of the kind give somebody access. */
static inline bool rj_object_grants(enum rj_object_kind kind)
{
    return kind == RJ_ACCOUNT;
}

/* The members below are stored in their order, so new ones go last, with 0 as the old behaviour. */
struct rj_topic_settings {
    uint64_t read_queues;
    uint64_t write_queues;
    uint64_t perm;
    uint64_t sys_flag;
    uint64_t ordered;
    uint64_t keeps_unread;    /* Its messages outlast retention even with no group: dead letters. */
    uint64_t retention_ms;    /* 0 for the store's, and RJ_NEVER for no end. */
    uint64_t max_batch_bytes; /* Of Kafka's batches, or 0. It means nothing to the store. */
    uint64_t transient;       /* It belongs to a STOMP session, and goes some time after that. */
};

struct rj_group_settings {
    uint64_t retry_queues;
    uint64_t max_retries;
    /* The rest mean nothing to the store. */
    uint64_t flags;
    uint64_t sys_flag;
    uint64_t broker_id;
    uint64_t broker_id_when_slow;
    uint64_t timeout_minutes;
    uint64_t is_transient; /* It has never had an offset, and goes when it has no members. */
    uint64_t since;        /* The position from which a durable STOMP subscription reads. */
};

/* Named by the group's id (8 bytes, little-endian) and the topic's name. */
struct rj_subscription_settings {
    uint64_t since;        /* The log's position when the group first subscribed. */
    uint64_t request_mode; /* One more than the protocol's number, once it has been set. */
    uint64_t pop_shares;
};

struct rj_account_settings {
    uint64_t is_super;
    uint64_t is_disabled;
    uint64_t secret_serial;  /* Grows with each new secret. */
    uint64_t messages_per_s; /* This and the next are 0 for no limit. */
    uint64_t bytes_per_s;
};

struct rj_definition {
    enum rj_object_kind kind;
    struct rj_slice name;
    struct rj_slice text; /* Kept for the protocol that set it, such as a topic's attributes. */
    union {
        uint64_t words[RJ_OBJECT_WORDS];
        struct rj_topic_settings topic;
        struct rj_group_settings group;
        struct rj_subscription_settings subscription;
        struct rj_account_settings account;
    };
};

struct rj_object {
    struct rj_retired retired;
    struct rj_listing by_name;
    uint64_t id;
    struct rj_definition is;
    struct rj_listing by_id;
    _Atomic uint64_t meters[2]; /* An account's rates: any reader's to change, and not stored. */
    /* Shard 0's own. */
    TAILQ_ENTRY(rj_object) age;
    uint64_t logged_at;
    bool restated;
    bool unchanged; /* It is the restatement of the one before. */
    uint8_t bytes[];
};

struct rj_catalog {
    struct rj_rcu *rcu;
    struct rj_directory by_name[RJ_OBJECT_KINDS];
    struct rj_directory by_id;
    struct rj_counter counts[RJ_OBJECT_KINDS];
    _Atomic uint64_t changes[RJ_OBJECT_KINDS]; /* Since it was opened; each after it shows. */
    _Atomic uint64_t limits[RJ_OBJECT_KINDS];
    struct rj_counter own_retentions; /* The topics that have one. */
    /* Shard 0's own. */
    TAILQ_HEAD(rj_objects, rj_object) oldest_first;
    uint64_t next_id;
    uint64_t bytes;
    uint64_t max_bytes; /* Past this, only accounts are added or grow. */
    size_t pending_count;
    uint64_t pending[RJ_MAX_PENDING_OBJECTS]; /* Name hashes of changes not yet committed. */
};

void rj_catalog_init(struct rj_catalog *catalog, struct rj_rcu *rcu, uint64_t seed,
                     uint32_t max_topics, uint32_t max_groups);
void rj_catalog_fini(struct rj_catalog *catalog);
/* Any thread. Objects beyond a lowered limit stay. */
void rj_catalog_set_limits(struct rj_catalog *catalog, uint32_t max_topics, uint32_t max_groups);

/* Results are NULL, or valid until the reader's next quiet point. */
const struct rj_object *rj_catalog_find(const struct rj_catalog *catalog, enum rj_object_kind kind,
                                        struct rj_slice name);
const struct rj_object *rj_catalog_get(const struct rj_catalog *catalog, uint64_t id);
const struct rj_object *rj_catalog_next(const struct rj_catalog *catalog, enum rj_object_kind kind,
                                        struct rj_directory_walk *walk);

/* Shard 0 only. The object logged before `object`, or the newest for NULL. */
const struct rj_object *rj_catalog_older(const struct rj_catalog *catalog,
                                         const struct rj_object *object);
/* Shard 0 only. Whether a change awaits its commit, by the name's hash in its kind's directory. */
bool rj_catalog_is_pending(const struct rj_catalog *catalog, uint64_t hash);

/* Reads the payload of an OBJECT entry, from which `out` borrows. */
enum rj_err rj_definition_decode(struct rj_slice payload, struct rj_definition *out);
bool rj_definition_equal(const struct rj_definition *a, const struct rj_definition *b);

/* The rest is for the store. */

#define RJ_MAX_OBJECT_PAYLOAD_BYTES \
    (4 + 8 * RJ_OBJECT_WORDS + RJ_MAX_OBJECT_NAME_BYTES + RJ_MAX_OBJECT_TEXT_BYTES)

/* The tag of an entry that deletes its object. */
#define RJ_OBJECT_DELETED 1

/* The entry that defines or deletes an object. Its payload goes to `memory`. */
struct rj_entry rj_catalog_entry(uint64_t id, const struct rj_definition *definition, bool deleted,
                                 uint8_t memory[RJ_MAX_OBJECT_PAYLOAD_BYTES]);

/* Only one change to a name is in flight at a time, so each starts from what is committed.
 * Gives the object's id, RJ_ERR_WAIT, RJ_ERR_TOO_LARGE, or RJ_ERR_FULL at the kind's limit. */
RJ_MUST_USE enum rj_err rj_catalog_check_change(const struct rj_catalog *catalog,
                                                const struct rj_definition *definition,
                                                uint64_t *id);
void rj_catalog_begin_change(struct rj_catalog *catalog, const struct rj_definition *definition,
                             uint64_t id);
bool rj_catalog_is_changing(const struct rj_catalog *catalog,
                            const struct rj_definition *definition);

RJ_MUST_USE enum rj_err rj_catalog_apply(struct rj_catalog *catalog, const struct rj_entry *entry);
/* Drops the objects last logged before `position`. Retention restates all that live, so these are
 * remnants, in thinned segments, of objects whose deletion has gone. */
void rj_catalog_forget_before(struct rj_catalog *catalog, uint64_t position);
