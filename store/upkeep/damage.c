#include "store/upkeep/damage.h"

#include <inttypes.h>

#include "codec/base/assert.h"
#include "store/base/array.h"
#include "store/os/report.h"
#include "store/shard/room.h"

struct mark {
    struct rj_map_node node; /* A queue's key, or an object's id with every bit turned over. */
    uint64_t unknown_bytes;
};

static struct rj_damage *damage_of(struct rj_replay *replay)
{
    return RJ_CONTAINER_OF(replay, struct rj_damage, replay);
}

static struct rj_shard *shard_of(const struct rj_damage *damage, uint64_t queue_key)
{
    unsigned count = damage->commons->settings.shard_count;
    RJ_ASSERT(count > 0);
    return damage->commons->shards[rj_key_shard(queue_key, count)];
}

static uint64_t end_of_queue(const struct rj_damage *damage, uint64_t key)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard_of(damage, key), key);
    return queue != NULL ? queue->max_offset : 0;
}

static const struct mark *find_mark(const struct rj_damage *damage, uint64_t key)
{
    return (const struct mark *)rj_map_find(&damage->found.marks, key);
}

static enum rj_err set_mark(struct rj_findings *found, uint64_t key, uint64_t unknown_bytes)
{
    struct mark *mark = rj_map_obtain(&found->marks, key, sizeof *mark);
    if (mark == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    mark->unknown_bytes = unknown_bytes;
    return RJ_OK;
}

bool rj_damage_has_seen(const struct rj_damage *damage, uint64_t id)
{
    return find_mark(damage, ~id) != NULL;
}

static enum rj_err note_missing(struct rj_findings *found, struct rj_missing missing)
{
    if (missing.first >= missing.end) {
        return RJ_OK;
    }
    if (!RJ_ARRAY_MAKE_ROOM(&found->missing)) {
        return RJ_ERR_NO_MEMORY;
    }
    found->missing.items[found->missing.count++] = missing;
    return RJ_OK;
}

static bool is_in_damage(const struct rj_findings *found, uint64_t position)
{
    size_t after = RJ_ARRAY_RANK(&found->ranges, position + 1);
    return (after > 0 && position < found->ranges.items[after - 1].end) ||
           (found->unlisted_from != 0 && position >= found->unlisted_from);
}

/* Keeps the copies whose originals lie in a damaged range. */
static enum rj_err keep_copies(struct rj_damage *damage, const struct rj_entry *echo)
{
    struct rj_cursor cur = rj_cursor_over(echo->payload);
    for (struct rj_entry copy; rj_entry_take(&cur, damage->salt, &copy);) {
        if (!is_in_damage(&damage->found, copy.position)) {
            continue;
        }
        size_t at = damage->copies.len;
        rj_builder_put(&damage->copies, rj_slice_of(copy.payload.data - RJ_ENTRY_HEADER_BYTES,
                                                    rj_entry_span(copy.payload.len)));
        if (damage->copies.failed || !RJ_ARRAY_MAKE_ROOM(&damage->by_position)) {
            return RJ_ERR_NO_MEMORY;
        }
        damage->by_position.items[damage->by_position.count++] =
            (struct rj_copy){copy.position, at};
        if (copy.kind == RJ_ENTRY_TRIM) {
            damage->trimmed = rj_max(damage->trimmed, copy.offset);
        }
    }
    return rj_cursor_finish(&cur);
}

/* A checksum shows that an entry is as it was written, and this that a store could write it. */
static bool is_sound(const struct rj_entry *entry)
{
    if (entry->kind == RJ_ENTRY_OBJECT || entry->kind == RJ_ENTRY_TRIM ||
        entry->kind == RJ_ENTRY_REPAIR) {
        return entry->key < RJ_TIMER_TOPICS && entry->payload.len <= RJ_MAX_OBJECT_PAYLOAD_BYTES;
    }
    bool waits = rj_key_is_timer(entry->key);
    if (waits && rj_key_rung(entry->key) >= RJ_LADDER_LEVELS * RJ_LEVEL_RUNGS) {
        return false;
    }
    if (entry->kind == RJ_ENTRY_LEASES && rj_key_is_own(entry->key)) {
        return entry->key == rj_key_in_lane(RJ_HALF_TOPIC, rj_key_lane(entry->key));
    }
    return !rj_entry_is_message(entry) ||
           (entry->count > 0 && entry->offset <= RJ_MAX_OFFSET - entry->count &&
            waits == (entry->kind == RJ_ENTRY_TIMER));
}

static enum rj_err apply(struct rj_replay *replay, const struct rj_entry *entry)
{
    struct rj_damage *damage = damage_of(replay);
    struct rj_findings *found = &damage->found;
    struct rj_commons *commons = damage->commons;
    if (!is_sound(entry)) {
        return RJ_ERR_MALFORMED;
    }
    rj_stakes_add(&found->tally, entry);
    if (entry->kind == RJ_ENTRY_ECHO && !damage->mending) {
        return keep_copies(damage, entry);
    }
    if (entry->kind == RJ_ENTRY_REPAIR) {
        found->repaired_before = rj_max(found->repaired_before, entry->offset);
    }
    bool tells_offsets = rj_entry_is_message(entry) || entry->kind == RJ_ENTRY_QUEUE;
    bool may_skip = tells_offsets && (found->ranges.count > 0 || found->unlisted_from != 0);
    uint64_t first = may_skip ? end_of_queue(damage, entry->key) : 0;

    rj_rcu_reclaim(commons->catalog.rcu);
    enum rj_err err = rj_shard_apply(
        commons->shards[rj_entry_shard(entry, commons->settings.shard_count)], entry);
    if (err == RJ_OK && may_skip) {
        uint64_t end =
            entry->kind == RJ_ENTRY_QUEUE ? end_of_queue(damage, entry->key) : entry->offset;
        err = note_missing(found, (struct rj_missing){entry->key, first, end});
    }
    if (err != RJ_OK || !damage->mending) {
        return err;
    }
    if (entry->kind == RJ_ENTRY_OBJECT && !rj_damage_has_seen(damage, entry->key)) {
        /* After a trim, it may be restated here, and have had messages for long. */
        return set_mark(found, ~entry->key, damage->trimmed > 0 ? 0 : found->unknown_bytes);
    }
    return tells_offsets ? set_mark(found, entry->key, found->unknown_bytes) : RJ_OK;
}

static void note_range(struct rj_replay *replay, uint64_t start, uint64_t end)
{
    struct rj_findings *found = &damage_of(replay)->found;
    size_t count = found->ranges.count;
    found->unlisted_from = 0;
    if (start == end) {
        return;
    }
    if (count > 0 && found->ranges.items[count - 1].end == start && found->unvouched) {
        found->ranges.items[count - 1].end = end;
    } else if (RJ_ARRAY_MAKE_ROOM(&found->ranges)) {
        found->ranges.items[found->ranges.count++] =
            (struct rj_damaged_range){.start = start, .end = end};
        found->unvouched = true;
    } else {
        found->err = RJ_ERR_NO_MEMORY;
    }
}

static void check_tally(struct rj_replay *replay, const struct rj_stakes *tally)
{
    struct rj_findings *found = &damage_of(replay)->found;
    for (size_t stake = 0; found->unvouched && stake < RJ_STAKE_COUNT; stake++) {
        found->ranges.items[found->ranges.count - 1].lost[stake] =
            tally->of[stake] - found->tally.of[stake];
    }
    found->unvouched = false;
    found->tally = *tally;
}

/* Moves the queue's end on, over offsets that have no message. */
static enum rj_err skip_to(struct rj_damage *damage, uint64_t key, uint64_t end, uint64_t position)
{
    struct rj_queue *queue = rj_shard_ensure_queue(shard_of(damage, key), key);
    if (queue == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    if (queue->logged_at == RJ_NEVER) {
        queue->first_position = queue->logged_at = position;
    }
    queue->max_offset = queue->next_offset = rj_max(queue->max_offset, end);
    queue->fenced = true;
    return set_mark(&damage->found, key, damage->found.unknown_bytes);
}

/* Whether the header of a damaged entry can be believed. Wider damage than one bit does not leave
 * the stamp, the length and the next offset of a queue all in order. */
static bool is_believable(const struct rj_damage *damage, const uint8_t *header,
                          const struct rj_entry *entry)
{
    bool fits = entry->kind == RJ_ENTRY_PAGE || entry->kind == RJ_ENTRY_ECHO ||
                entry->kind == RJ_ENTRY_PROGRESS;
    if (rj_entry_is_message(entry)) {
        fits = is_sound(entry) && entry->offset == end_of_queue(damage, entry->key) &&
               (rj_key_is_own(entry->key) || rj_damage_has_seen(damage, rj_key_topic(entry->key)));
    }
    return fits && !rj_entry_has_flipped_header(header, entry->payload);
}

/* Accounts for bytes of which there is no copy. */
static enum rj_err explain(struct rj_damage *damage, struct rj_scan *scan, uint64_t at,
                           uint64_t end)
{
    struct rj_findings *found = &damage->found;
    for (struct rj_entry entry; at < end; at = rj_entry_end(&entry)) {
        const uint8_t *header = rj_scan_stamped(scan, at, &entry);
        if (header == NULL || rj_entry_end(&entry) > end ||
            !is_believable(damage, header, &entry)) {
            found->unknown_bytes += end - at;
            found->unknown_end = end;
            break;
        }
        found->lacks_progress |= entry.kind == RJ_ENTRY_PROGRESS;
        struct rj_missing missing = {entry.key, entry.offset, entry.offset + entry.count};
        if (rj_entry_is_message(&entry) && (note_missing(found, missing) != RJ_OK ||
                                            skip_to(damage, entry.key, missing.end, at) != RJ_OK)) {
            return RJ_ERR_NO_MEMORY;
        }
    }
    return RJ_OK;
}

static enum rj_err mend(struct rj_replay *replay, struct rj_scan *scan, uint64_t at, uint64_t end)
{
    struct rj_damage *damage = damage_of(replay);
    if (damage->found.unlisted_from == 0) {
        damage->found.unlisted_from = at;
    }
    if (!damage->mending) {
        return RJ_OK;
    }
    at = rj_max(at, damage->trimmed);
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK &&
                       (i = RJ_ARRAY_RANK(&damage->by_position, at)) < damage->by_position.count &&
                       damage->by_position.items[i].position < end;) {
        struct rj_entry copy =
            rj_entry_read(damage->copies.data + damage->by_position.items[i].at, scan->salt);
        if ((err = explain(damage, scan, at, copy.position)) == RJ_OK) {
            err = apply(replay, &copy);
        }
        damage->found.mended_count++;
        at = rj_entry_end(&copy);
    }
    return err == RJ_OK ? explain(damage, scan, at, end) : err;
}

static void forget_findings(struct rj_findings *found)
{
    for (struct rj_map_node *node; (node = found->marks.first) != NULL;) {
        rj_map_remove(&found->marks, node);
        free(node);
    }
    free(found->ranges.items);
    free(found->missing.items);
    *found = (struct rj_findings){0};
}

void rj_damage_begin(struct rj_damage *damage, struct rj_commons *commons)
{
    damage->replay = (struct rj_replay){
        .apply = apply, .damaged = note_range, .unreadable = mend, .vouched = check_tally};
    damage->commons = commons;
    damage->copies.grows = true;
    forget_findings(&damage->found);
}

void rj_damage_fini(struct rj_damage *damage)
{
    forget_findings(&damage->found);
    rj_builder_fini(&damage->copies);
    free(damage->by_position.items);
}

bool rj_damage_needs_mending(struct rj_damage *damage)
{
    size_t count = damage->found.ranges.count;
    if (count == 0 || damage->found.ranges.items[count - 1].end <= damage->commons->trimmed) {
        return false;
    }
    RJ_ARRAY_SORT(&damage->by_position);
    damage->trimmed = rj_max(damage->trimmed, damage->commons->trimmed);
    return damage->mending = true;
}

uint64_t rj_damage_lost_before(const struct rj_damage *damage, enum rj_stake stake)
{
    uint64_t settled = rj_max(damage->commons->trimmed, damage->found.repaired_before);
    for (size_t i = damage->found.ranges.count; i-- > 0;) {
        const struct rj_damaged_range *range = &damage->found.ranges.items[i];
        if (range->end > settled && range->lost[stake] > 0) {
            return range->end;
        }
    }
    return 0;
}

/* A queue that has given no sign since some unknown bytes may have had its last messages there. */
static enum rj_err fence_queue(struct rj_damage *damage, uint64_t key)
{
    const struct rj_findings *found = &damage->found;
    const struct mark *mark = find_mark(damage, key);
    mark = mark != NULL ? mark : find_mark(damage, ~rj_key_topic(key));
    uint64_t bytes = found->unknown_bytes - (mark != NULL ? mark->unknown_bytes : 0);
    /* The store's own entries take an offset each. A compressed batch may take one a byte. */
    uint64_t offsets = rj_key_is_own(key) ? bytes / RJ_ENTRY_HEADER_BYTES : bytes;
    return offsets > 0
               ? skip_to(damage, key, end_of_queue(damage, key) + offsets, found->unknown_end)
               : RJ_OK;
}

/* A lost change could leave a message that is not acknowledged without its lease. The group's
 * offset, which each change repeats, is still right. */
static void end_doubtful_leases(struct rj_shard *shard, struct rj_queue *queue, uint64_t before)
{
    for (size_t i = 0; i < queue->groups.count && !rj_key_is_own(queue->node.key); i++) {
        struct rj_group_progress *progress = &queue->groups.items[i];
        if (progress->leases != NULL && progress->leases->based_at < before) {
            rj_shard_end_leases(shard, progress);
        }
    }
}

/* An offset from before the trim is otherwise dropped, but what replaced it may be what is lost. */
static void keep_old_offsets(struct rj_queue *queue, uint64_t trimmed)
{
    for (size_t i = 0; i < queue->groups.count; i++) {
        queue->groups.items[i].logged_at = rj_max(queue->groups.items[i].logged_at, trimmed);
    }
}

enum rj_err rj_damage_fence(struct rj_damage *damage)
{
    struct rj_commons *commons = damage->commons;
    if (damage->found.unknown_bytes == 0 && !damage->found.lacks_progress) {
        return RJ_OK;
    }
    enum rj_err err = RJ_OK;
    for (unsigned i = 0; i < commons->settings.shard_count; i++) {
        for (struct rj_map_node *node = commons->shards[i]->queues.first;
             err == RJ_OK && node != NULL; node = rj_map_next(node)) {
            keep_old_offsets((struct rj_queue *)node, commons->trimmed);
            end_doubtful_leases(commons->shards[i], (struct rj_queue *)node,
                                rj_max(damage->found.unknown_end, commons->trimmed));
            err = fence_queue(damage, node->key);
        }
    }
    const struct rj_object *object = NULL;
    TAILQ_FOREACH (object, &commons->catalog.oldest_first, age) {
        uint64_t count = object->is.kind == RJ_TOPIC ? object->is.topic.write_queues : 0;
        for (uint32_t i = 0; err == RJ_OK && i < rj_min(count, RJ_MAX_QUEUES); i++) {
            err = fence_queue(damage, rj_queue_key(object->id, i));
        }
    }
    return err;
}

static uint64_t report_missing(const struct rj_damage *damage, struct rj_missing missing)
{
    const struct rj_shard *shard = shard_of(damage, missing.queue_key);
    const struct rj_queue *queue = rj_shard_find_queue(shard, missing.queue_key);
    missing.first = rj_max(missing.first, queue->min_offset);
    /* A topic that retention did not restate was deleted, and so was the entry that said so. */
    const struct rj_object *topic =
        rj_catalog_get(&damage->commons->catalog, rj_key_topic(missing.queue_key));
    bool deleted = topic != NULL ? topic->logged_at < damage->commons->trimmed
                                 : !rj_key_is_own(missing.queue_key);
    if (missing.first >= missing.end || deleted) {
        return 0;
    }
    char name[RJ_QUEUE_TEXT_BYTES];
    rj_report(RJ_ERROR,
              "the messages of %s from offset %" PRIu64 " to %" PRIu64
              " are damaged or missing; consumers go on past them",
              rj_shard_name_queue(shard, missing.queue_key, name), missing.first, missing.end - 1);
    return missing.end - missing.first;
}

struct rj_damage_totals rj_damage_report(const struct rj_damage *damage, uint64_t segment_bytes)
{
    const struct rj_findings *found = &damage->found;
    uint64_t trimmed = damage->commons->trimmed;
    struct rj_damage_totals totals = {0};
    for (size_t i = 0; i < found->missing.count; i++) {
        totals.messages += report_missing(damage, found->missing.items[i]);
    }
    if (found->mended_count > 0) {
        rj_report(RJ_WARNING, "took %" PRIu64 " damaged entries from their second copies",
                  found->mended_count);
    }
    if (found->unknown_bytes > 0) {
        rj_report(RJ_WARNING,
                  "nothing shows what %" PRIu64 " damaged bytes held, so each queue that has had "
                  "no message since skips up to that many offsets, and some messages may be "
                  "delivered again",
                  found->unknown_bytes);
    }
    for (size_t i = 0; i < found->ranges.count; i++) {
        const struct rj_damaged_range *range = &found->ranges.items[i];
        if (range->end > trimmed) {
            uint64_t start = rj_max(range->start, trimmed);
            char name[RJ_FILE_NAME_BYTES];
            totals.ranges++;
            rj_report(RJ_ERROR,
                      "the log is damaged in the %" PRIu64 " bytes from byte %" PRIu64
                      " of \"%s\"; the intact entries there, and all later ones, are kept",
                      range->end - start, start % segment_bytes,
                      rj_segment_name(rj_align_down(start, segment_bytes), name));
        }
    }
    return totals;
}

enum rj_err rj_damage_judge(const struct rj_damage *damage)
{
    static const char *const risks[RJ_STAKE_COUNT] = {
        [RJ_STAKE_CATALOG] = "a change to a topic, group or account is lost: a deleted one could "
                             "return, a revoked right could work again, or a topic could vanish",
        [RJ_STAKE_TRANSACTIONS] = "the state of a transaction is lost: one that was rolled back "
                                  "could be undecided again, or an undecided one forgotten",
        [RJ_STAKE_TIMERS] = "the state of a timer is lost: a recalled message could be delivered",
    };
    enum rj_err err = RJ_OK;
    for (size_t stake = 0; stake < RJ_STAKE_COUNT; stake++) {
        if (rj_damage_lost_before(damage, stake) != 0) {
            rj_report(RJ_ERROR, "in the damaged part of the log, %s", risks[stake]);
            err = RJ_ERR_DAMAGED;
        }
    }
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "restore store.dir from a backup, or copy it and then run \"ramjet "
                            "store repair DIR\" on it, which says what it takes away to be safe");
    }
    return err;
}
