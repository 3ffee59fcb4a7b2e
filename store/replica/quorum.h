/* What a leader knows of its followers' logs, and so how much of its own may commit. Who counts is
 * decided elsewhere. Thread: any; it has a lock. */
#pragma once
#include <pthread.h>

#include "store/log/log.h"
#include "store/replica/wire.h"

struct rj_ids {
    size_t count;
    uint64_t items[2 * RJ_MAX_REPLICAS];
};

enum rj_footing {
    RJ_FOOTING_FIRM,
    RJ_FOOTING_SHORT,   /* It cannot commit for now, so appends are refused. */
    RJ_FOOTING_ADRIFT,  /* Nor can it tell whether it still leads, so reads are refused too. */
    RJ_FOOTING_LEAVING, /* It takes nothing new, but what it has written may commit. */
};

/* One link to a follower. */
struct rj_tap {
    bool taken;
    struct rj_log_user *user;
    uint64_t id; /* 0 until the follower has said how much of this log it has. */
    uint64_t acked;
    /* It is timed on how long it takes to reach what the log had at one moment. */
    uint64_t goal;
    uint64_t goal_ns;
    bool keeps_up;
};

struct rj_quorum {
    pthread_mutex_t lock;
    struct rj_store *store;
    struct rj_log *log;
    struct rj_doorbell *news;
    uint64_t patience_ns;
    struct rj_tap taps[RJ_MAX_REPLICAS];
    struct {
        size_t count;
        struct rj_counted {
            uint64_t id;
            uint64_t since; /* What was committed without it lies before this. */
        } items[2 * RJ_MAX_REPLICAS];
    } counted;
    bool told;      /* Who counts. */
    bool enough;    /* They make up the minimum. */
    bool confirmed; /* They have all that the log had when this leader began. */
    enum rj_footing footing;
};

/* For a store from rj_replica_lead, before its roles run. It borrows `bells`, one for each tap, and
 * `news`, which it rings when a survey would differ. */
void rj_quorum_init(struct rj_quorum *quorum, struct rj_store *store, uint64_t patience_ns,
                    struct rj_doorbell bells[RJ_MAX_REPLICAS], struct rj_doorbell *news);
void rj_quorum_fini(struct rj_quorum *quorum);

/* From now on nothing commits until each of `ids` has it, nor at all unless `enough`. */
void rj_quorum_count(struct rj_quorum *quorum, const struct rj_ids *ids, bool enough);
void rj_quorum_set_footing(struct rj_quorum *quorum, enum rj_footing footing);
/* Nothing more commits, for good, and the roles can stop without waiting for anybody. */
void rj_quorum_abandon(struct rj_quorum *quorum);

struct rj_progress_report {
    bool linked;
    bool late;     /* It has been behind for longer than the patience. */
    bool keeps_up; /* To wait for it would cost little. */
    bool has_all;  /* It counts, and has all that is or may have been committed. */
};

struct rj_progress_report rj_quorum_survey(struct rj_quorum *quorum, uint64_t id, uint64_t now_ns);
/* Returns the footing. */
enum rj_footing rj_quorum_list_lags(struct rj_quorum *quorum, struct rj_lags *out);
/* 0 until the log's inherited end is confirmed. */
uint64_t rj_quorum_committed(struct rj_quorum *quorum);
/* True when all that was appended is committed. */
bool rj_quorum_is_drained(struct rj_quorum *quorum);

/* For the relays. NULL when all are taken. */
struct rj_tap *rj_quorum_take_tap(struct rj_quorum *quorum);
/* The follower `id` has this log up to `acked` on its disk. */
void rj_quorum_hear(struct rj_quorum *quorum, struct rj_tap *tap, uint64_t id, uint64_t acked,
                    uint64_t now_ns);
void rj_quorum_return_tap(struct rj_quorum *quorum, struct rj_tap *tap);
