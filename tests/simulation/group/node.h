/* One member: a machine with a disk, and a process with a whole broker. Each thread of
 * control/replica/ is here a state machine that makes the same calls in the same order, and can be
 * held up wherever the real one lets go of the lock. */
#pragma once
#include "control/replica/member.h"
#include "store/replica/follower.h"
#include "store/replica/relay.h"
#include "tests/simulation/group/etcd.h"
#include "tests/simulation/group/links.h"
#include "tests/simulation/world.h"

struct thread {
    uint64_t wake_ns;
    uint64_t paused_until_ns;
};

struct council {
    struct thread thread;
    enum {
        NOT_SITTING,
        SLEEPING,
        READING,
        LEARNING,
        MOVING
    } phase;
    struct etcd_client etcd;
    bool has_read;
    uint64_t log_epoch;
    uint64_t pause_ns;
    struct rj_view view;
    struct rj_motion motion;
};

struct following {
    struct thread thread;
    enum {
        NOT_FOLLOWING,
        RESTING,
        DIALLING,
        TIMING_OUT,
        LINKED,
        DRAINING
    } phase;
    struct rj_follower *follower;
    struct node *leader;
    struct end *end;
    uint64_t epoch;
    uint64_t tell_ns;
    unsigned failure_count;
};

struct relaying {
    struct thread thread;
    struct rj_relay *relay; /* NULL for none. */
    struct end *end;
};

/* All of it starts zeroed with each process. */
struct process {
    struct rj_doorbell council_bell;
    struct rj_doorbell follower_bell;
    struct rj_doorbell tap_bells[RJ_MAX_REPLICAS];
    struct rj_replica_service service;
    struct rj_member member;
    struct rj_replica replica;
    bool has_replica;
    struct rj_mandate mandate; /* With which the store is being opened. */
    struct rj_store *store;
    struct rj_quorum quorum;
    uint64_t failed_writes; /* Of the disk, when the term began. */
    bool term_ends;
    bool follower_is_spent;
    bool failed;
    bool stops;
    uint64_t retire_by_ns;
    struct council council;
    struct following following;
    struct relaying relays[RJ_MAX_REPLICAS];
};

enum ending {
    POWER_CUT,
    KILL,
    STOP
};

struct node {
    struct process process;
    unsigned number;
    struct rj_test_broker *broker;
    struct rj_disk_queue *queue; /* The follower's. */
    struct rj_replica_settings settings;

    struct thread main;
    enum {
        DOWN,
        BETWEEN_TERMS,
        RECOVERING,
        RECOVERED,
        SERVING,
        RETIRING,
        UNFOLLOWING,
        UNLINKING,
        CLOSING
    } phase;
    uint64_t epoch; /* That it leads, or 0. */
    uint64_t paused_until_ns;
    enum ending doom;    /* What it means if the disk goes off. */
    bool is_unplugged;   /* From a power cut until the next start. */
    uint64_t id;         /* Of its store, or 0 for an empty one. */
    uint64_t doubted_id; /* That of a store that was wiped or damaged, until another is in sync. */

    /* The ledger's, while it leads. */
    const struct record *written;
    uint64_t committed;
};

/* Steps one of its threads, or its disk. False if none has anything to do. */
bool node_step(struct node *node);
/* Whether clients can connect. */
bool node_listens(const struct node *node);
/* It crashes within the next `operations` of its disk, or for 0 at once. */
void node_doom(struct node *node, enum ending ending, uint64_t operations);
/* Ends the process at once, and counts nothing. */
void node_halt(struct node *node);
/* As `ramjet cluster` asks. `successor` may be NULL. */
bool node_hand_over(struct node *node, const struct node *successor);

/* Between the files of its threads. */

/* Whether it is not paused, and has either news or a deadline that is due. */
bool thread_wakes(const struct thread *thread, bool has_news);
bool is_rung(const struct rj_doorbell *bell);
/* Now and then a thread is slow. */
uint64_t soon_ns(void);
void node_describe(struct node *node);

bool council_step(struct node *node);
void following_begin(struct node *node);
bool following_step(struct node *node);
bool following_step_disk(struct node *node);
bool relays_step(struct node *node);
bool relays_run(const struct node *node);
/* After a crash: frees what the follower and the relays hold. */
void links_abandon(struct node *node);
