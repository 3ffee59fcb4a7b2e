#include "store/log/reader.h"

#include <stdlib.h>

#include "codec/base/assert.h"
#include "store/log/shelf.h"

#define LARGE_BYTES (512 * RJ_KIB)
#define SMALL_BYTES (8 * RJ_KIB)
/* An entry this long is always read in large pieces. */
#define LONG_ENTRY_BYTES (64 * RJ_KIB)
/* A smaller one needs more of itself for the longest entries. */
#define ROOMY_CACHE_BYTES (32 * RJ_MIB)
#define WARM_BYTES (2 * RJ_KIB)
/* A turn may copy this much for consumers with a backlog, and each entry counts as a little more.
 */
#define TURN_BYTES (64 * RJ_KIB)
#define QUIET_TURN_BYTES RJ_MIB
#define ENTRY_EFFORT_BYTES 256
#define CROWDED_FOR_NS RJ_NS_PER_S

enum {
    MIN_PIECES = 32, /* A cache with no room for this many large ones makes them smaller. */
    /* A large read costs about as much as this many small ones. */
    DENSE_PARTS = 16,
    READ_AHEAD_PIECES = 8,
    READ_AHEAD_STEP = 3, /* Reads that start together cost the kernel less. */
    STAGES = 4,          /* In the cache at once. */
    MISS_SLOTS = 1024,
};

static_assert(LARGE_BYTES / SMALL_BYTES <= 64, "each small part of a large piece has a bit");

struct rj_reader {
    struct rj_log *log;
    struct rj_log_user *user;
    struct rj_read_queue reads;
    uint64_t floor; /* Of the log buffer while it is pinned, otherwise RJ_NEVER. */
    uint64_t round;
    bool progressed;
    bool scattered; /* During rj_reader_want_only. */
    bool held;
    bool full; /* A read has found no room in this turn. */
    uint64_t crowded_until_ns;
    uint64_t effort;
    unsigned dense_parts;
    struct rj_shelf large;
    struct rj_shelf small;
    struct misses {
        uint64_t position; /* Of a large piece. */
        uint64_t parts;
        uint64_t since_cost; /* The read queue's total at the first of them. */
    } misses[MISS_SLOTS];
};

enum rj_err rj_reader_create(struct rj_log *log, struct rj_log_user *user, uint64_t cache_bytes,
                             struct rj_reader **out)
{
    struct rj_reader *reader = calloc(1, sizeof *reader);
    if (reader == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    reader->log = log;
    reader->user = user;
    reader->floor = RJ_NEVER;
    reader->round = 1;
    rj_read_queue_init(&reader->reads, log);
    uint64_t large_bytes = cache_bytes / MIN_PIECES >= LARGE_BYTES ? LARGE_BYTES : 4 * SMALL_BYTES;
    uint64_t small_bytes = cache_bytes / (cache_bytes >= ROOMY_CACHE_BYTES ? 4 : 8);
    reader->dense_parts = (unsigned)rj_min(DENSE_PARTS, large_bytes / SMALL_BYTES);
    if (!rj_shelf_init(&reader->large, large_bytes, cache_bytes - small_bytes) ||
        !rj_shelf_init(&reader->small, SMALL_BYTES, small_bytes)) {
        rj_reader_destroy(reader);
        return RJ_ERR_NO_MEMORY;
    }
    *out = reader;
    return RJ_OK;
}

void rj_reader_destroy(struct rj_reader *reader)
{
    rj_read_queue_fini(&reader->reads);
    rj_shelf_fini(&reader->large);
    rj_shelf_fini(&reader->small);
    free(reader);
}

void rj_reader_set_queue(struct rj_reader *reader, struct rj_disk_queue *queue)
{
    reader->reads.disk = queue;
}

bool rj_reader_begin_turn(struct rj_reader *reader, struct rj_time now)
{
    bool progressed = reader->progressed;
    reader->progressed = reader->held = reader->full = false;
    reader->round += progressed || reader->reads.count == 0;
    rj_read_queue_begin_turn(&reader->reads, now.mono_ns);
    return progressed;
}

void rj_reader_end_turn(struct rj_reader *reader)
{
    rj_read_queue_end_turn(&reader->reads);
    if (reader->floor != RJ_NEVER) {
        rj_log_unpin(reader->user);
        reader->floor = RJ_NEVER;
    }
}

uint64_t rj_reader_deadline_ns(const struct rj_reader *reader)
{
    return reader->progressed ? 0 : reader->reads.close_at_ns;
}

bool rj_reader_is_busy(const struct rj_reader *reader)
{
    return reader->reads.count > 0;
}

bool rj_reader_is_full(const struct rj_reader *reader)
{
    return reader->full;
}

uint64_t rj_reader_round(const struct rj_reader *reader)
{
    return reader->round;
}

void rj_reader_hold(struct rj_reader *reader)
{
    reader->held = true;
    reader->crowded_until_ns = reader->reads.now_ns + CROWDED_FOR_NS;
}

uint64_t rj_reader_stage_bytes(const struct rj_reader *reader)
{
    return reader->reads.now_ns < reader->crowded_until_ns
               ? reader->large.capacity / STAGES * reader->large.piece_bytes
               : 0;
}

void rj_reader_renew_allowance(struct rj_reader *reader)
{
    reader->effort = 0;
}

void rj_reader_charge(struct rj_reader *reader, uint64_t bytes)
{
    reader->effort += ENTRY_EFFORT_BYTES + bytes;
}

bool rj_reader_is_sated(struct rj_reader *reader)
{
    return reader->effort >= TURN_BYTES &&
           reader->effort >= rj_read_queue_share(&reader->reads, TURN_BYTES, QUIET_TURN_BYTES);
}

uint64_t rj_reader_disk_bytes(const struct rj_reader *reader)
{
    return rj_counter_read(&reader->reads.total_bytes);
}

static void on_read(struct rj_segment_read *read, enum rj_err err)
{
    struct rj_piece *piece = RJ_CONTAINER_OF(read, struct rj_piece, read);
    piece->state = err == RJ_OK ? RJ_PIECE_READY : RJ_PIECE_FAILED;
    piece->reader->progressed = true;
}

/* RJ_ERR_WAIT once the read is queued. One that cannot be evicts nothing, or each retry of a
 * selection would cost it a piece that it needs. */
static enum rj_err start_read(struct rj_reader *reader, struct rj_shelf *shelf, uint64_t position,
                              bool ahead)
{
    position = rj_align_down(position, shelf->piece_bytes);
    struct rj_open_segment *segment = NULL;
    enum rj_err err = rj_read_queue_admit(&reader->reads, position, &segment);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_piece *piece = rj_shelf_take(shelf, position, reader->round);
    if (piece == NULL) {
        return RJ_ERR_FULL;
    }
    piece->node.key = position;
    if ((err = rj_map_add(&shelf->by_position, &piece->node)) != RJ_OK) {
        return err;
    }
    piece->state = RJ_PIECE_READING;
    piece->dense = false;
    piece->parts = 0;
    piece->end = rj_min(position + shelf->piece_bytes, atomic_load(&reader->log->durable));
    piece->reader = reader;
    piece->read.done = on_read;
    rj_read_queue_add(&reader->reads, &piece->read, segment, position, piece->data,
                      piece->end - position);
    rj_shelf_touch(shelf, piece, reader->round);
    rj_shelf_set_ahead(shelf, piece, ahead);
    return RJ_ERR_WAIT;
}

static bool follows_dense(struct rj_reader *reader, uint64_t position)
{
    const struct rj_piece *before =
        rj_shelf_find(&reader->large, position - reader->large.piece_bytes);
    return before != NULL && before->dense;
}

/* Guesses take at most a quarter of the cache, however many readers there are to guess for. */
static void read_ahead(struct rj_reader *reader, uint64_t position)
{
    uint64_t enough = (READ_AHEAD_PIECES - READ_AHEAD_STEP + 1) * reader->large.piece_bytes;
    const struct rj_piece *far = rj_shelf_find(&reader->large, position + enough);
    if (far != NULL && far->ahead) {
        return;
    }
    for (unsigned i = 0; i < READ_AHEAD_PIECES; i++) {
        position += reader->large.piece_bytes;
        if (position >= reader->floor || reader->large.ahead_count >= reader->large.capacity / 4 ||
            (rj_shelf_find(&reader->large, position) == NULL &&
             start_read(reader, &reader->large, position, true) != RJ_ERR_WAIT)) {
            return;
        }
    }
}

/* A bit for each small part of a large piece that a range within it touches. */
static uint64_t parts_of(uint64_t from, uint64_t to)
{
    return (UINT64_C(2) << (to - 1) / SMALL_BYTES) - (UINT64_C(1) << from / SMALL_BYTES);
}

/* Two dense pieces in a row mark a sequential reader. */
static void note_use(struct rj_reader *reader, struct rj_piece *piece, uint64_t position,
                     uint64_t end)
{
    if (RJ_LIKELY(piece->dense)) {
        return;
    }
    rj_shelf_set_ahead(&reader->large, piece, false);
    piece->parts |= parts_of(position - piece->node.key,
                             rj_min(end - piece->node.key, reader->large.piece_bytes));
    piece->dense = (unsigned)__builtin_popcountll(piece->parts) >= reader->dense_parts;
    if (piece->dense && follows_dense(reader, piece->node.key)) {
        read_ahead(reader, piece->node.key);
    }
}

/* Whether the misses in a large piece are now enough to read it all. Those further apart in time
 * than it would stay in the cache do not add up. */
static bool add_miss(struct rj_reader *reader, uint64_t position)
{
    const struct rj_shelf *large = &reader->large;
    uint64_t start = rj_align_down(position, large->piece_bytes);
    struct misses *misses = &reader->misses[start / large->piece_bytes % MISS_SLOTS];
    if (misses->position != start ||
        reader->reads.total_cost - misses->since_cost > large->capacity * large->piece_bytes) {
        *misses = (struct misses){.position = start, .since_cost = reader->reads.total_cost};
    }
    misses->parts |= parts_of(position - start, position - start + 1);
    return (unsigned)__builtin_popcountll(misses->parts) >= reader->dense_parts;
}

/* Calls off the small reads that a large one makes needless, if they have not started. */
static void withdraw_parts(struct rj_reader *reader, uint64_t position)
{
    uint64_t start = rj_align_down(position, reader->large.piece_bytes);
    struct misses *misses = &reader->misses[start / reader->large.piece_bytes % MISS_SLOTS];
    for (; misses->position == start && misses->parts != 0; misses->parts &= misses->parts - 1) {
        struct rj_piece *part = rj_shelf_find(
            &reader->small, start + (uint64_t)__builtin_ctzll(misses->parts) * SMALL_BYTES);
        if (part != NULL && part->state == RJ_PIECE_READING &&
            rj_read_queue_withdraw(&reader->reads, &part->read)) {
            rj_shelf_forget(&reader->small, part);
        }
    }
}

/* Queues a read of the piece that holds `position`, in an entry of `bytes`, and sets its shelf. */
static enum rj_err read_missed(struct rj_reader *reader, uint64_t position, uint64_t bytes,
                               struct rj_shelf **shelf)
{
    enum rj_err err = RJ_ERR_WAIT;
    if (!reader->held) {
        bool large =
            bytes >= LONG_ENTRY_BYTES ||
            (!reader->scattered && (follows_dense(reader, position) || add_miss(reader, position)));
        *shelf = large ? &reader->large : &reader->small;
        if ((err = start_read(reader, *shelf, position, false)) == RJ_ERR_WAIT && large) {
            withdraw_parts(reader, position);
        }
    }
    reader->full |= err == RJ_ERR_FULL;
    /* With no read to end the round, the next turn must. */
    reader->progressed |= (err == RJ_ERR_FULL || err == RJ_ERR_WAIT) && reader->reads.count == 0;
    return err;
}

/* The piece of `shelf` that holds `position` or soon will. */
static struct rj_piece *holder(struct rj_reader *reader, struct rj_shelf *shelf, uint64_t position)
{
    struct rj_piece *piece = rj_shelf_find(shelf, position);
    if (piece == NULL || (position >= piece->end && piece->state != RJ_PIECE_READING)) {
        return NULL;
    }
    if (RJ_UNLIKELY(piece->state == RJ_PIECE_BLAMED) && piece->round != reader->round) {
        rj_shelf_forget(shelf, piece);
        return NULL;
    }
    rj_shelf_touch(shelf, piece, reader->round);
    return piece;
}

/* What the disk wrote is in no cache. A selection's entries are asked for together, so their misses
 * overlap; the processor's own prefetch takes over in a long one. */
static void warm(const uint8_t *data, uint64_t bytes)
{
    for (uint64_t at = 0; at < rj_min(bytes, WARM_BYTES); at += RJ_CACHE_LINE_BYTES) {
        __builtin_prefetch(data + at, 0, 2);
    }
}

/* The same on either shelf, and one that is ready if there is a choice. */
static struct rj_piece *best_holder(struct rj_reader *reader, uint64_t position, uint64_t end,
                                    struct rj_shelf **shelf)
{
    struct rj_piece *large = holder(reader, &reader->large, position);
    if (large != NULL) {
        note_use(reader, large, position, end);
    }
    struct rj_piece *small = large == NULL || large->state != RJ_PIECE_READY
                                 ? holder(reader, &reader->small, position)
                                 : NULL;
    *shelf = small != NULL ? &reader->small : &reader->large;
    return small != NULL ? small : large;
}

/* Walks the pieces that hold a range below the floor, copying them if `memory` is given. It goes on
 * after a miss, so that all the reads start together. */
static enum rj_err visit(struct rj_reader *reader, uint64_t position, uint64_t bytes,
                         uint8_t *memory)
{
    enum rj_err result = RJ_OK;
    for (uint64_t at = position; at < position + bytes;) {
        struct rj_shelf *shelf = NULL;
        struct rj_piece *piece = best_holder(reader, at, position + bytes, &shelf);
        if (piece == NULL) {
            if ((result = read_missed(reader, at, bytes, &shelf)) != RJ_ERR_WAIT) {
                return result;
            }
        } else if (piece->state == RJ_PIECE_FAILED || piece->state == RJ_PIECE_BLAMED) {
            piece->state = RJ_PIECE_BLAMED;
            return RJ_ERR_IO;
        } else if (piece->state == RJ_PIECE_READING) {
            result = RJ_ERR_WAIT;
        } else {
            uint64_t end = rj_min(position + bytes, piece->end);
            if (memory != NULL) {
                memcpy(memory + (at - position), piece->data + (at - piece->node.key), end - at);
            } else {
                warm(piece->data + (at - piece->node.key), end - at);
            }
            at = end;
            continue;
        }
        at = rj_align_up(at + 1, shelf->piece_bytes);
    }
    return result;
}

static bool is_buffered(struct rj_reader *reader, uint64_t position)
{
    if (reader->floor == RJ_NEVER) {
        reader->floor = rj_log_pin(reader->log, reader->user);
    }
    return position >= reader->floor;
}

enum rj_err rj_reader_want(struct rj_reader *reader, uint64_t position, uint64_t bytes)
{
    return is_buffered(reader, position) ? RJ_OK : visit(reader, position, bytes, NULL);
}

enum rj_err rj_reader_want_only(struct rj_reader *reader, uint64_t position, uint64_t bytes)
{
    reader->scattered = true;
    enum rj_err err = rj_reader_want(reader, position, bytes);
    reader->scattered = false;
    return err;
}

void rj_reader_keep(struct rj_reader *reader, uint64_t position, uint64_t bytes)
{
    for (uint64_t at = position; at < position + bytes;) {
        struct rj_piece *piece = holder(reader, &reader->large, at);
        piece = piece != NULL ? piece : holder(reader, &reader->small, at);
        at = rj_max(rj_align_up(at + 1, SMALL_BYTES), piece != NULL ? piece->end : 0);
    }
}

/* `buffered` is decided once for an entry, since one that straddles the floor is all on disk. */
static enum rj_err copy(struct rj_reader *reader, bool buffered, uint64_t position, uint64_t bytes,
                        uint8_t *memory)
{
    if (buffered) {
        memcpy(memory, rj_log_at(reader->log, position), bytes);
        return RJ_OK;
    }
    enum rj_err err = visit(reader, position, bytes, memory);
    return err == RJ_ERR_FULL ? RJ_ERR_WAIT : err;
}

/* The entry where it lies, if one large piece holds all of it, as it usually does. */
static const uint8_t *in_one_piece(struct rj_reader *reader, uint64_t position, uint64_t bytes)
{
    struct rj_piece *piece = holder(reader, &reader->large, position);
    if (piece == NULL || piece->state != RJ_PIECE_READY || position + bytes > piece->end) {
        return NULL;
    }
    note_use(reader, piece, position, position + bytes);
    return piece->data + (position - piece->node.key);
}

const uint8_t *rj_reader_peek(struct rj_reader *reader, uint64_t position, uint32_t payload_bytes)
{
    const uint8_t *header =
        is_buffered(reader, position)
            ? rj_log_at(reader->log, position)
            : in_one_piece(reader, position, RJ_ENTRY_HEADER_BYTES + payload_bytes);
    return header != NULL ? header + RJ_ENTRY_HEADER_BYTES : NULL;
}

enum rj_err rj_reader_view(struct rj_reader *reader, uint64_t position, uint32_t payload_bytes,
                           uint8_t *memory, struct rj_entry *out)
{
    uint8_t pieced[RJ_ENTRY_HEADER_BYTES];
    bool buffered = is_buffered(reader, position);
    const uint8_t *header = buffered
                                ? rj_log_at(reader->log, position)
                                : in_one_piece(reader, position, sizeof pieced + payload_bytes);
    struct rj_slice payload =
        rj_slice_of(header != NULL ? header + sizeof pieced : memory, payload_bytes);
    if (header == NULL) {
        enum rj_err err = copy(reader, false, position + sizeof pieced, payload_bytes, memory);
        if (err != RJ_OK || (err = copy(reader, false, position, sizeof pieced, pieced)) != RJ_OK) {
            return err;
        }
        header = pieced;
    }
    rj_reader_charge(reader, payload_bytes);
    *out = rj_entry_read(header, reader->log->salt);
    out->payload.data = payload.data;
    bool sound = out->position == position && out->payload.len == payload_bytes &&
                 (buffered || rj_entry_is_intact(header, payload));
    return sound ? RJ_OK : RJ_ERR_DAMAGED;
}

enum rj_err rj_reader_load(struct rj_reader *reader, uint64_t position, uint32_t payload_bytes,
                           uint8_t *memory, struct rj_entry *out)
{
    enum rj_err err = rj_reader_view(reader, position, payload_bytes, memory, out);
    if (err == RJ_OK && out->payload.data != memory) {
        out->payload.data = memcpy(memory, out->payload.data, payload_bytes);
    }
    return err;
}

enum rj_err rj_reader_probe(struct rj_reader *reader, uint64_t position, struct rj_entry *out)
{
    uint8_t header[RJ_ENTRY_HEADER_BYTES];
    struct rj_log *log = reader->log;
    if (position >= atomic_load(&log->committed) || position % RJ_ENTRY_ALIGNMENT != 0) {
        return RJ_ERR_NOT_FOUND;
    }
    bool buffered = is_buffered(reader, position);
    /* An earlier run may have had longer laps. */
    uint64_t end = rj_min(rj_align_up(position + 1, buffered ? log->lap_bytes : log->segment_bytes),
                          atomic_load(buffered ? &log->committed : &log->durable));
    if (position + sizeof header > end) {
        return RJ_ERR_NOT_FOUND;
    }
    enum rj_err err = copy(reader, buffered, position, sizeof header, header);
    if (err != RJ_OK) {
        return err == RJ_ERR_DAMAGED ? RJ_ERR_NOT_FOUND : err;
    }
    *out = rj_entry_read(header, log->salt);
    out->payload.data = NULL;
    bool sound = out->position == position &&
                 rj_entry_span(out->payload.len) <= rj_min(end - position, RJ_MAX_APPEND_BYTES);
    return sound ? RJ_OK : RJ_ERR_NOT_FOUND;
}
