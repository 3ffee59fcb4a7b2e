/* Stands between a replay and the shards, and works out what damage to the log has cost.
 * Thread: the one that opens the store.
 *
 * Only the end of a replay shows which holes are retention's own, and which lost entries have
 * copies. So a replay that meets real damage is made twice, and the second mends what it can. */
#pragma once
#include "store/log/recovery.h"
#include "store/shard/internal.h"

struct rj_damage {
    struct rj_replay replay;
    struct rj_commons *commons;
    uint64_t salt; /* The caller sets it before a replay. */

    /* What the first replay learns for the second. */
    bool mending;
    uint64_t trimmed;
    struct rj_builder copies;
    struct {
        struct rj_copy {
            uint64_t position;
            size_t at; /* In `copies`. */
        } * items;
        size_t count;
        size_t capacity;
    } by_position;

    /* The rest starts over with each replay. */
    struct rj_findings {
        enum rj_err err;
        struct {
            struct rj_damaged_range {
                uint64_t start;
                uint64_t end;
                uint32_t lost[RJ_STAKE_COUNT]; /* Here or in the ranges just before it. */
            } * items;
            size_t count;
            size_t capacity;
        } ranges;
        struct {
            struct rj_missing {
                uint64_t queue_key;
                uint64_t first;
                uint64_t end;
            } * items;
            size_t count;
            size_t capacity;
        } missing;
        struct rj_stakes tally;
        uint64_t unlisted_from; /* In the range that it has yet to finish and list, or 0. */
        bool unvouched;         /* The tally has not been checked since the last range. */
        bool lacks_progress;    /* A PROGRESS entry is known to be lost. */
        uint64_t repaired_before;
        uint64_t mended_count;
        /* Damaged bytes that could have held anything, and where the last of them ended. */
        uint64_t unknown_bytes;
        uint64_t unknown_end;
        struct rj_map marks; /* `unknown_bytes` at the last sign of each queue and object. */
    } found;
};

/* `damage` is zeroed, or is what rj_damage_needs_mending has left. */
void rj_damage_begin(struct rj_damage *damage, struct rj_commons *commons);
void rj_damage_fini(struct rj_damage *damage);

/* After the first replay. If true, all is to be replayed again, into empty shards. */
bool rj_damage_needs_mending(struct rj_damage *damage);

/* The end of the last range in which an entry of that stake is lost with its copy, or 0. */
uint64_t rj_damage_lost_before(const struct rj_damage *damage, enum rj_stake stake);
/* Whether the second replay has met the object's definition or its deletion. */
bool rj_damage_has_seen(const struct rj_damage *damage, uint64_t id);

/* Keeps the offsets that damage may have taken from being given out again, and sets groups back to
 * what is certain. */
RJ_MUST_USE enum rj_err rj_damage_fence(struct rj_damage *damage);

struct rj_damage_totals {
    uint64_t ranges;
    uint64_t messages;
};

/* Reports the ranges and the messages in them. */
struct rj_damage_totals rj_damage_report(const struct rj_damage *damage, uint64_t segment_bytes);
/* If a decision may have been undone, reports what and the way forward, and gives RJ_ERR_DAMAGED.
 */
RJ_MUST_USE enum rj_err rj_damage_judge(const struct rj_damage *damage);
