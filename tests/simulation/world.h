/* What every part of the simulation shares: the broker, the dice, and what the seed has chosen. */
#pragma once
#include <inttypes.h>

#include "store/base/array.h"
#include "tests/support/test_broker.h"

/* What must happen in any long run, or else the run proves less than it seems to. */
#define EVENTS(X)                                            \
    X(cuts, "power cuts")                                    \
    X(cuts_in_housekeeping, "of them inside housekeeping")   \
    X(cuts_in_recovery, "more cuts or kills in recovery")    \
    X(kills, "kills")                                        \
    X(stops, "clean stops")                                  \
    X(torn_tails, "torn tails dropped")                      \
    X(log_failures, "failed writes of the log")              \
    X(other_failures, "other failed calls to the disk")      \
    X(flipped_messages, "bits flipped in messages")          \
    X(flipped_pages, "bits flipped in index pages")          \
    X(flipped_copied, "bits flipped in entries with a copy") \
    X(flipped_flushes, "bits flipped in headers of flushes") \
    X(lost_checkpoints, "checkpoints lost or damaged")       \
    X(stalls, "stalls")                                      \
    X(clock_steps, "steps of the clock")                     \
    X(dropped_connections, "connections dropped")            \
    X(checkpoints, "checkpoints written")                    \
    X(trims, "runs that trimmed the log")                    \
    X(holes, "holes punched")                                \
    X(acknowledged, "messages acknowledged")                 \
    X(batches, "batches acknowledged")                       \
    X(kafka_batches, "Kafka batches acknowledged")           \
    X(kafka_repeats, "of them known to be stored before")    \
    X(kafka_records, "Kafka records fetched")                \
    X(refused, "messages refused")                           \
    X(seen, "messages read")                                 \
    X(skipped, "damaged messages passed over")               \
    X(dropped_unread, "unread messages dropped")             \
    X(commits, "offsets committed")                          \
    X(refused_commits, "commits refused")                    \
    X(timers_fired, "timers fired")                          \
    X(timers_moved, "timers moved")                          \
    X(recalls, "timers recalled")                            \
    X(transactions_committed, "transactions committed")      \
    X(transactions_rolled_back, "transactions rolled back")  \
    X(transactions_checked, "checks of transactions")        \
    X(transactions_abandoned, "transactions abandoned")      \
    X(transactions_resumed, "transactions resumed")          \
    X(leases_closed, "leases acknowledged")                  \
    X(leases_renewed, "leases renewed")                      \
    X(leases_lapsed, "leases lapsed")                        \
    X(stomp_acks, "STOMP messages acknowledged")             \
    X(stomp_transactions, "STOMP transactions committed")    \
    X(topics_changed, "topics created or changed")           \
    X(topics_deleted, "topics deleted")

/* And in any long run of a replica group. */
#define GROUP_EVENTS(X)                                                   \
    X(cuts_of_leaders, "power cuts of a leader")                          \
    X(cuts_of_followers, "power cuts of a follower")                      \
    X(blackouts, "power cuts of all members at once")                     \
    X(cuts_in_erasing, "power cuts inside a cut of the log")              \
    X(cuts_in_copies, "power cuts inside a copy")                         \
    X(cuts_in_saves, "power cuts inside a change of the membership file") \
    X(cuts_after_claims, "power cuts between a claim and its term")       \
    X(failed_processes, "members that stopped for a failure")             \
    X(pauses, "pauses of a member")                                       \
    X(thread_pauses, "pauses of a thread of replication")                 \
    X(partitions, "partitions")                                           \
    X(one_way_cuts, "routes cut one way")                                 \
    X(dropped_links, "links dropped")                                     \
    X(etcd_outages, "outages of etcd")                                    \
    X(lost_replies, "replies of etcd lost")                               \
    X(late_motions, "motions that took effect late")                      \
    X(wipes, "stores wiped")                                              \
    X(handovers, "handovers")                                             \
    X(epochs, "terms of a leader")                                        \
    X(rivalries, "of them begun while another still led")                 \
    X(admissions, "members that came in sync")                            \
    X(expulsions, "members that fell out of sync")                        \
    X(divergences, "ends of logs discarded")                              \
    X(copies, "copies made")                                              \
    X(thin_copies, "of them from a thinned log")                          \
    X(left_behind, "stores given up as too far behind")                   \
    X(found_damaged, "stores given up as damaged")                        \
    X(unconfirmed, "requests whose outcome the leader could not tell")    \
    X(checked_commits, "commits checked on every disk in sync")

struct tally {
#define X(member, text) uint64_t member;
    EVENTS(X)
    GROUP_EVENTS(X)
#undef X
};

/* A point in the simulation's history. */
struct moment {
    uint64_t tick; /* No two are alike. */
    uint64_t ms;   /* True time, which goes on while the broker is down. */
    uint64_t wall_ms;
    uint64_t clock_steps;
    uint64_t stepped_ahead_ms; /* The sum of the wall clock's steps forward. */
    unsigned run;              /* Counts the starts of the broker, or the leaders used. */
};

struct world {
    uint64_t seed;
    bool verbose;
    struct rj_test_broker *broker; /* The one that the clients use, or last used. */
    struct rj_test_broker *victim; /* The one that faults.h strikes. */
    bool is_group;
    /* Whether the victim may have a bit flipped in the entry there. NULL for always. */
    bool (*may_damage)(uint64_t position);
    struct rj_random random;
    struct moment now; /* Read it with moment_now. */
    uint64_t trace;    /* A hash of all that was noted. */
    unsigned pass;     /* Counts the times that the clients were asked to audit or finish. */
    uint64_t max_body_bytes;
    uint64_t max_delay_ms;
    bool all_delivered;         /* The last pass has begun. */
    bool log_failed;            /* In this run. */
    bool checkpoint_damaged;    /* Ever. */
    uint64_t leases_doubted_at; /* The last tick at which a start said that it may lend anew. */
    struct {
        uint64_t *items; /* The positions of the entries that have been damaged. */
        size_t count;
        size_t capacity;
    } flips;
    struct allocation *allocations;
};

extern struct world world;
extern struct tally tally; /* Over all seeds. */

/* The broker begins closed, on an empty disk, with settings that the seed chooses. */
void world_begin(uint64_t seed);
void world_end(void);
/* Adds what a disk has been through to the tally and the trace. */
void world_tally_disk(struct rj_test_disk *disk);
/* Chooses the settings that may change between starts. */
void world_choose_plan(struct rj_test_broker *broker);

uint64_t below(uint64_t bound);
bool one_in(uint64_t count);
/* Below `bound`, with each order of magnitude about as likely as the next. */
uint64_t any_size(uint64_t bound);
struct moment moment_now(void);

/* Adds to the trace. */
void note(struct rj_slice bytes);
/* Prints a line if RJ_TEST_VERBOSE is set. */
RJ_PRINTF(1, 2) void narrate(const char *format, ...);
/* Names the broken promise and the seed, and ends the process. */
RJ_PRINTF(1, 2) _Noreturn void breach(const char *format, ...);
#define expect(condition, ...) ((condition) ? (void)0 : breach(__VA_ARGS__))

/* Zeroed memory that lasts until world_end. */
void *allocate(size_t bytes);
void grow(void *items_at, size_t *capacity, size_t item_bytes);
/* For an array (array.h) in that memory. */
#define MAKE_ROOM(array)                \
    ((array)->count < (array)->capacity \
         ? (void)0                      \
         : grow((void *)&(array)->items, &(array)->capacity, sizeof(__typeof__(*(array)->items))))
#define PUSH(array, item) (MAKE_ROOM(array), (array)->items[(array)->count++] = (item))
