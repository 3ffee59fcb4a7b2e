/* This comes first, since it has a parameter with the name of the tally. */
#include "store/internal.h"

#include "tests/simulation/group/ledger.h"

#include "control/replica/seats.h"
#include "tests/simulation/group/group.h"
#include "tests/simulation/inside.h"

struct record {
    struct rj_flush flush;
    uint32_t checksum;
    uint64_t epoch;
    const struct record *parent; /* NULL after the flush with which a log is created. */
};

static struct {
    struct {
        const struct record **items;
        size_t count;
        size_t capacity;
    } records;
    struct {
        struct rj_reign *items;
        size_t count;
        size_t capacity;
    } reigns;
    const struct record *committed;
    uint64_t reclaimed;
} ledger;

void ledger_begin(void)
{
    memset(&ledger, 0, sizeof ledger);
}

static uint64_t end_of(const struct record *record)
{
    return record != NULL ? record->flush.next : RJ_BLOCK_BYTES;
}

/* The last of `record` and those before it that ends by `position`. */
static const struct record *rewind_to(const struct record *record, uint64_t position)
{
    while (record != NULL && end_of(record) > position) {
        record = record->parent;
    }
    return record;
}

/* Of all but the header's `durable` fields, which each member sets for its own disk. */
static uint32_t checksum_of(const uint8_t *at, struct rj_flush flush)
{
    uint8_t header[RJ_FLUSH_BYTES];
    flush.durable = 0;
    flush.durable_tally = (struct rj_stakes){0};
    rj_flush_write(header, &flush);
    return rj_checksum(
        rj_checksum(0, rj_slice_of(header + 4, sizeof header - 4)),
        rj_slice_of(at + RJ_FLUSH_BYTES, flush.entries_end - flush.position - RJ_FLUSH_BYTES));
}

static bool has_flip(const struct rj_flush *flush)
{
    bool found = false;
    for (size_t i = 0; i < world.flips.count; i++) {
        found |= world.flips.items[i] >= flush->position && world.flips.items[i] < flush->next;
    }
    return found;
}

static bool holds(const struct node *node, const struct record *record)
{
    static uint8_t bytes[RJ_MIB];
    const struct rj_flush *wanted = &record->flush;
    struct rj_flush found;
    return has_flip(wanted) || (inside_peek_on(node->broker->disk, wanted->position, bytes,
                                               wanted->entries_end - wanted->position) &&
                                rj_flush_read(bytes, wanted->position, &found) == RJ_OK &&
                                found.entries_end == wanted->entries_end &&
                                checksum_of(bytes, found) == record->checksum);
}

static void expect_chain(const struct node *node, const struct record *last, uint64_t from,
                         const char *why)
{
    from = rj_max(from, ledger.reclaimed);
    for (; last != NULL && last->flush.position >= from; last = last->parent) {
        expect(holds(node, last), "m%u lacks the flush at %" PRIu64 " of epoch %" PRIu64 ", %s",
               node->number, last->flush.position, last->epoch, why);
    }
}

static const struct record *find_last(const struct node *node)
{
    const struct rj_replica *replica = &node->process.replica;
    const struct rj_lineage *lineage = &replica->membership.lineage;
    uint64_t epoch = 0;
    for (size_t i = 0; i < lineage->count && lineage->items[i].start < replica->end; i++) {
        epoch = lineage->items[i].epoch;
    }
    for (size_t i = ledger.records.count; i-- > 0;) {
        const struct record *record = ledger.records.items[i];
        if (record->epoch == epoch && end_of(record) == replica->end) {
            return record;
        }
    }
    expect(replica->end == end_of(NULL),
           "m%u's log ends at %" PRIu64 " in epoch %" PRIu64 ", whose leader wrote no such flush",
           node->number, replica->end, epoch);
    return NULL;
}

static bool has_committed(const struct record *last)
{
    return rewind_to(last, end_of(ledger.committed)) == ledger.committed;
}

void ledger_check_opening(struct node *node)
{
    const struct record *last = find_last(node);
    expect_chain(node, last, 0, "which its lineage says that it has");
    uint64_t id = rj_replica_id(&node->process.replica);
    expect(!rj_is_in_sync(etcd_charter(), id) || has_committed(last),
           "m%u is in sync, but recovers less than is committed", node->number);
    if (node->epoch == 0) {
        return;
    }
    /* One that was deposed during its recovery may lack what its successor has committed. */
    expect(node->epoch < etcd_charter()->epoch || has_committed(last),
           "m%u leads without all that is committed", node->number);
    PUSH(&ledger.reigns, ((struct rj_reign){node->epoch, end_of(last)}));
    node->written = last;
    node->committed = 0;
}

static void note_writes(struct node *node, const struct rj_log *log)
{
    for (uint64_t at; (at = end_of(node->written)) < atomic_load(&log->submitted);) {
        struct record *record = allocate(sizeof *record);
        expect(rj_flush_read(rj_log_at(log, at), at, &record->flush) == RJ_OK,
               "m%u submits no flush at %" PRIu64, node->number, at);
        record->checksum = checksum_of(rj_log_at(log, at), record->flush);
        record->epoch = node->epoch;
        record->parent = node->written;
        PUSH(&ledger.records, record);
        node->written = record;
    }
}

static void check_commit(const struct node *node, const struct record *last)
{
    for (size_t i = 0; i < ledger.reigns.count; i++) {
        const struct rj_reign *reign = &ledger.reigns.items[i];
        expect(reign->epoch <= node->epoch || end_of(last) <= reign->start,
               "m%u commits in epoch %" PRIu64 " what the leader of %" PRIu64 " lacks",
               node->number, node->epoch, reign->epoch);
    }
    if (rewind_to(ledger.committed, end_of(last)) == last) {
        return;
    }
    expect(has_committed(last), "two leaders commit different logs");
    const struct rj_charter *charter = etcd_charter();
    EACH_NODE(each)
    {
        if (rj_is_in_sync(charter, each->id)) {
            expect_chain(each, last, end_of(ledger.committed), "which commits while it is in sync");
        }
    }
    ledger.committed = last;
    tally.checked_commits++;
}

void ledger_watch_leader(struct node *node)
{
    const struct rj_store *store = node->process.store;
    note_writes(node, &store->commons.log);
    ledger.reclaimed = rj_max(ledger.reclaimed, atomic_load(&store->reclaimed));
    bool shows = rj_store_standing(store) == RJ_OK || !atomic_load(&store->in_doubt);
    if (shows && rj_store_committed(store) > node->committed) {
        node->committed = rj_store_committed(store);
        check_commit(node, rewind_to(node->written, node->committed));
    }
}

void ledger_check_charter(const struct rj_charter *was, const struct rj_charter *next)
{
    narrate("etcd has epoch %" PRIu64 ", with %u in sync", next->epoch, rj_in_sync_count(next));
    expect(next->epoch == was->epoch || was->epoch == 0 || rj_is_in_sync(was, next->leader),
           "a member that is not in sync takes the lead");
    EACH_NODE(node)
    {
        bool is_in = rj_is_in_sync(next, node->id);
        if (is_in != rj_is_in_sync(was, node->id)) {
            narrate("m%u is %s sync", node->number, is_in ? "in" : "out of");
            ++*(is_in ? &tally.admissions : &tally.expulsions);
            expect_chain(node, is_in ? ledger.committed : NULL, 0, "but comes in sync");
        }
        node->doubted_id = is_in && node->id != node->doubted_id ? 0 : node->doubted_id;
    }
}

void ledger_check_id(struct node *node, uint64_t id)
{
    expect(id == node->id || node->doubted_id != 0 || !rj_is_in_sync(etcd_charter(), node->id),
           "m%u gives up a sound store that is in sync", node->number);
    node->id = id;
}

void ledger_check_log(const struct node *node)
{
    expect_chain(node, ledger.committed, 0, "though the group has healed");
}

bool ledger_vouches(const struct node *node, uint64_t position)
{
    uint8_t header[RJ_FLUSH_BYTES];
    struct rj_flush flush;
    uint64_t last = ledger.committed != NULL ? ledger.committed->flush.position : 0;
    return position >= ledger.reclaimed && rj_is_in_sync(etcd_charter(), node->id) &&
           inside_peek_on(node->broker->disk, last, header, sizeof header) &&
           rj_flush_read(header, last, &flush) == RJ_OK && flush.durable > position;
}

bool ledger_is_thinned(void)
{
    return ledger.reclaimed > 0;
}
