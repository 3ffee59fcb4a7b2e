/* The figures of every topic and group at one time, whichever protocols use them. Each dispatcher
 * counts its own queues, a slice at a time between requests. Its memory follows the number of
 * topics, groups and clients, and of the groups on each topic.
 * Thread: one of the control plane at a time. */
#pragma once
#include "dataplane/core/errand.h"

/* Messages and their stored bytes, since the broker started. */
struct rj_tally {
    uint64_t messages;
    uint64_t bytes;
    /* The rest is zero, and is the user's. */
    uint64_t base_messages;
    uint64_t base_bytes;
    double message_rate;
    double byte_rate;
    bool named;
};

struct rj_backlog {
    uint64_t lag;       /* Messages that are not yet acknowledged. */
    uint64_t in_flight; /* Those of them that have been handed out. */
    uint64_t lag_ms;    /* The age of the oldest. */
    uint64_t ready_ms;  /* The age of the oldest that is yet to be handed out. */
};

void rj_backlog_add(struct rj_backlog *sum, const struct rj_backlog *part);

/* One group on one topic. */
struct rj_census_reader {
    uint64_t group_id;
    struct rj_census_group *group;
    struct rj_tally out;
    struct rj_backlog backlog;
    bool has_offsets; /* Without them it has no backlog. */
    bool left;        /* Nor has it if the group is online, and subscribes to other topics only. */
    uint64_t covered; /* The topic's messages in queues where it has an offset. */
};

struct rj_census_topic {
    uint64_t id;
    char *name;
    char type[16]; /* Such as "normal" or "fifo". */
    uint32_t queues;
    struct rj_tally in;
    uint64_t sizes[RJ_SIZE_CLASSES];
    uint64_t retained;
    uint64_t last_ms; /* When a message was last stored, or 0. */
    struct {
        struct rj_census_reader *items; /* By group id. */
        size_t count;
        size_t capacity;
    } readers;
};

struct rj_census_group {
    uint64_t id;
    char *name;
    uint64_t members;
    bool broadcasts;
    bool conflicted; /* Its members differ in what they subscribe to. */
    bool duplicated; /* Two of them have one client id. */
    /* Its topic of dead letters, or NULL. */
    const struct rj_census_topic *dead_letters;
};

/* Connected clients of one sort. The texts are labels, in lower case. */
struct rj_census_clients {
    struct rj_census_group *group; /* NULL for producers. */
    char protocol[16];
    char language[16];
    char version[24];
    char mode[8]; /* "push", "pull" or "pop". */
    uint64_t count;
};

struct rj_census {
    struct {
        struct rj_census_topic *items; /* By id. */
        size_t count;
        size_t capacity;
    } topics;
    struct {
        struct rj_census_group *items; /* By id. */
        size_t count;
        size_t capacity;
    } groups;
    struct {
        struct rj_census_clients *items;
        size_t count;
        size_t capacity;
    } clients;
    uint64_t oldest_ms; /* When the oldest message was stored, or 0. */
    uint64_t timers_behind_ms;
    bool failed; /* For lack of memory. */
};

/* Lists what there is, and starts the count. Returns its errand, or NULL when it cannot. */
struct rj_errand *rj_census_start(struct rj_plant *plant);
/* Releases an errand that has ended, and returns its census, or NULL if that failed. */
struct rj_census *rj_census_finish(struct rj_errand *errand);
/* Accepts NULL. */
void rj_census_destroy(struct rj_census *census);

/* For a protocol's `list_clients`. The first gives NULL for a group that is not in the census. */
struct rj_census_group *rj_census_group(const struct rj_census *census, uint64_t id);
void rj_census_add_clients(struct rj_census *census, const struct rj_census_clients *clients);
