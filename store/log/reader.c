#include "store/log/reader.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "codec/base/assert.h"
#include "store/base/map.h"
#include "store/log/segments.h"
#include "store/os/region.h"

#define LARGE_BYTES (512 * RJ_KIB)
#define SMALL_BYTES (8 * RJ_KIB)
/* An entry this long is always read in large pieces. */
#define LONG_ENTRY_BYTES (64 * RJ_KIB)
#define WARM_BYTES (2 * RJ_KIB)
/* Open files are closed this often, so that a deleted segment gives its space back. */
#define CLOSE_AFTER_NS RJ_NS_PER_S

enum {
    MIN_PIECES = 32, /* A cache with no room for this many large ones makes them smaller. */
    MISSES_FOR_LARGE = 6,
    READ_AHEAD_PIECES = 6,
    MAX_READS = 128,
    MISS_SLOTS = 1024,
    FILE_SLOTS = 16,
};

struct open_file {
    uint64_t base;
    int file; /* Or -1. */
    unsigned reads;
};

struct piece {
    struct rj_map_node node; /* Keyed by position, unless it is EMPTY. */
    TAILQ_ENTRY(piece) age;
    enum {
        EMPTY,
        READING,
        READY,
        FAILED
    } state;
    bool used;      /* Since it was read. */
    uint64_t round; /* In which it was last touched. */
    uint64_t end;   /* What follows was not durable when it was read. */
    uint8_t *data;
    struct rj_reader *reader;
    struct open_file *file;
    struct rj_disk_io io;
};

/* The pieces of one size. */
struct shelf {
    uint64_t piece_bytes;
    size_t capacity;
    size_t count; /* Pieces are set up when first needed. */
    struct piece *pieces;
    uint8_t *memory;
    struct rj_map by_position;
    TAILQ_HEAD(, piece) oldest_first;
    struct piece *latest;
};

struct rj_reader {
    struct rj_log *log;
    struct rj_log_user *user;
    struct rj_disk_queue *queue;
    uint64_t floor; /* Of the log buffer while it is pinned, otherwise RJ_NEVER. */
    uint64_t round;
    unsigned reads;
    bool progressed;
    bool scattered; /* During rj_reader_want_only. */
    uint64_t now_ns;
    uint64_t close_at_ns;
    struct rj_counter disk_bytes;
    struct shelf large;
    struct shelf small;
    struct open_file files[FILE_SLOTS];
    struct misses {
        uint64_t position; /* Of a large piece. */
        unsigned count;
    } misses[MISS_SLOTS];
};

static bool shelf_init(struct shelf *shelf, uint64_t piece_bytes, uint64_t bytes)
{
    shelf->piece_bytes = piece_bytes;
    shelf->capacity = bytes / piece_bytes;
    shelf->pieces = calloc(shelf->capacity, sizeof *shelf->pieces);
    shelf->memory = rj_region_map(shelf->capacity * piece_bytes, true);
    TAILQ_INIT(&shelf->oldest_first);
    return shelf->pieces != NULL && shelf->memory != NULL;
}

static void shelf_fini(struct shelf *shelf)
{
    while (shelf->by_position.first != NULL) {
        rj_map_remove(&shelf->by_position, shelf->by_position.first);
    }
    if (shelf->memory != NULL) {
        rj_region_unmap(shelf->memory, shelf->capacity * shelf->piece_bytes);
    }
    free(shelf->pieces);
}

enum rj_err rj_reader_create(struct rj_log *log, struct rj_log_user *user, uint64_t cache_bytes,
                             struct rj_reader **out)
{
    struct rj_reader *reader = calloc(1, sizeof *reader);
    if (reader == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    reader->log = log;
    reader->user = user;
    reader->floor = reader->close_at_ns = RJ_NEVER;
    for (size_t i = 0; i < FILE_SLOTS; i++) {
        reader->files[i].file = -1;
    }
    uint64_t large_bytes = cache_bytes / MIN_PIECES >= LARGE_BYTES ? LARGE_BYTES : 4 * SMALL_BYTES;
    if (!shelf_init(&reader->large, large_bytes, cache_bytes - cache_bytes / 8) ||
        !shelf_init(&reader->small, SMALL_BYTES, cache_bytes / 8)) {
        rj_reader_destroy(reader);
        return RJ_ERR_NO_MEMORY;
    }
    *out = reader;
    return RJ_OK;
}

static void close_file(struct rj_reader *reader, struct open_file *file)
{
    if (file->file >= 0) {
        reader->log->disk->close(reader->log->disk, file->file);
        file->file = -1;
    }
}

void rj_reader_destroy(struct rj_reader *reader)
{
    for (size_t i = 0; i < FILE_SLOTS; i++) {
        close_file(reader, &reader->files[i]);
    }
    shelf_fini(&reader->large);
    shelf_fini(&reader->small);
    free(reader);
}

void rj_reader_set_queue(struct rj_reader *reader, struct rj_disk_queue *queue)
{
    reader->queue = queue;
}

static void close_idle_files(struct rj_reader *reader)
{
    reader->close_at_ns = RJ_NEVER;
    for (struct open_file *file = reader->files; file < reader->files + FILE_SLOTS; file++) {
        if (file->reads == 0) {
            close_file(reader, file);
        } else {
            reader->close_at_ns = reader->now_ns + CLOSE_AFTER_NS;
        }
    }
}

bool rj_reader_begin_turn(struct rj_reader *reader, struct rj_time now)
{
    bool progressed = reader->progressed;
    reader->progressed = false;
    reader->round += progressed || reader->reads == 0;
    reader->now_ns = now.mono_ns;
    if (now.mono_ns >= reader->close_at_ns) {
        close_idle_files(reader);
    }
    return progressed;
}

void rj_reader_end_turn(struct rj_reader *reader)
{
    if (reader->floor != RJ_NEVER) {
        rj_log_unpin(reader->user);
        reader->floor = RJ_NEVER;
    }
}

uint64_t rj_reader_deadline_ns(const struct rj_reader *reader)
{
    return reader->progressed ? 0 : reader->close_at_ns;
}

bool rj_reader_is_busy(const struct rj_reader *reader)
{
    return reader->reads > 0;
}

uint64_t rj_reader_disk_bytes(const struct rj_reader *reader)
{
    return rj_counter_read(&reader->disk_bytes);
}

static enum rj_err open_file(struct rj_reader *reader, uint64_t base, struct open_file **out)
{
    struct open_file *spare = NULL;
    for (struct open_file *file = reader->files; file < reader->files + FILE_SLOTS; file++) {
        if (file->file >= 0 && file->base == base) {
            *out = file;
            return RJ_OK;
        }
        if (file->reads == 0 && (spare == NULL || file->file < 0)) {
            spare = file;
        }
    }
    if (spare == NULL) {
        return RJ_ERR_FULL;
    }
    close_file(reader, spare);
    enum rj_err err = rj_segment_open(reader->log->disk, base, RJ_OPEN_READ, &spare->file);
    if (err != RJ_OK) {
        spare->file = -1;
        return err == RJ_ERR_NOT_FOUND ? RJ_ERR_DAMAGED : err;
    }
    spare->base = base;
    reader->close_at_ns = rj_min(reader->close_at_ns, reader->now_ns + CLOSE_AFTER_NS);
    *out = spare;
    return RJ_OK;
}

static struct piece *find(struct shelf *shelf, uint64_t position)
{
    position = rj_align_down(position, shelf->piece_bytes);
    struct piece *piece = shelf->latest;
    if (piece == NULL || piece->state == EMPTY || piece->node.key != position) {
        piece = (struct piece *)rj_map_find(&shelf->by_position, position);
    }
    return piece;
}

static void touch(struct rj_reader *reader, struct shelf *shelf, struct piece *piece)
{
    shelf->latest = piece;
    if (piece->round != reader->round) {
        piece->round = reader->round;
        TAILQ_REMOVE(&shelf->oldest_first, piece, age);
        TAILQ_INSERT_TAIL(&shelf->oldest_first, piece, age);
    }
}

static void forget(struct shelf *shelf, struct piece *piece)
{
    if (piece->state != EMPTY) {
        rj_map_remove(&shelf->by_position, &piece->node);
        piece->state = EMPTY;
    }
}

static struct piece *take_piece(struct rj_reader *reader, struct shelf *shelf, uint64_t position)
{
    /* One that was read before the log had filled it is read again, unless this round uses it. */
    struct piece *partial = find(shelf, position);
    if (partial != NULL && partial->round == reader->round) {
        return NULL;
    }
    if (partial != NULL) {
        forget(shelf, partial);
        return partial;
    }
    if (shelf->count < shelf->capacity) {
        struct piece *piece = &shelf->pieces[shelf->count];
        piece->data = shelf->memory + shelf->count++ * shelf->piece_bytes;
        piece->reader = reader;
        TAILQ_INSERT_HEAD(&shelf->oldest_first, piece, age);
        return piece;
    }
    struct piece *piece = TAILQ_FIRST(&shelf->oldest_first);
    while (piece != NULL && piece->state == READING) {
        piece = TAILQ_NEXT(piece, age);
    }
    if (piece == NULL || piece->round == reader->round) {
        return NULL;
    }
    forget(shelf, piece);
    return piece;
}

static void on_read(struct rj_disk_io *io, enum rj_err err)
{
    struct piece *piece = RJ_CONTAINER_OF(io, struct piece, io);
    piece->state = err == RJ_OK ? READY : FAILED;
    piece->file->reads--;
    piece->reader->reads--;
    piece->reader->progressed = true;
}

/* RJ_ERR_WAIT once the read has started. */
static enum rj_err start_read(struct rj_reader *reader, struct shelf *shelf, uint64_t position)
{
    position = rj_align_down(position, shelf->piece_bytes);
    uint64_t base = rj_align_down(position, reader->log->segment_bytes);
    struct open_file *file = NULL;
    enum rj_err err = reader->reads < MAX_READS ? open_file(reader, base, &file) : RJ_ERR_FULL;
    if (err != RJ_OK) {
        return err;
    }
    struct piece *piece = take_piece(reader, shelf, position);
    if (piece == NULL) {
        /* With no read to end the round, the next turn must. */
        reader->progressed |= reader->reads == 0;
        return RJ_ERR_FULL;
    }
    piece->node.key = position;
    if ((err = rj_map_add(&shelf->by_position, &piece->node)) != RJ_OK) {
        return err;
    }
    touch(reader, shelf, piece);
    piece->state = READING;
    piece->used = false;
    piece->end = rj_min(position + shelf->piece_bytes, atomic_load(&reader->log->durable));
    piece->file = file;
    piece->io = (struct rj_disk_io){
        .done = on_read,
        .file = file->file,
        .at = position - base,
        .data = piece->data,
        .bytes = piece->end - position,
    };
    file->reads++;
    reader->reads++;
    rj_counter_add(&reader->disk_bytes, piece->io.bytes);
    reader->queue->submit(reader->queue, &piece->io);
    return RJ_ERR_WAIT;
}

/* The first use of a large piece whose predecessor was used too marks a sequential reader. */
static void read_ahead(struct rj_reader *reader, uint64_t position)
{
    const struct piece *before = find(&reader->large, position - reader->large.piece_bytes);
    if (before == NULL || !before->used) {
        return;
    }
    for (unsigned i = 0; i < READ_AHEAD_PIECES; i++) {
        position += reader->large.piece_bytes;
        if (position >= reader->floor ||
            (find(&reader->large, position) == NULL &&
             start_read(reader, &reader->large, position) != RJ_ERR_WAIT)) {
            return;
        }
    }
}

static struct shelf *shelf_for_miss(struct rj_reader *reader, uint64_t position, uint64_t bytes)
{
    position = rj_align_down(position, reader->large.piece_bytes);
    struct misses *misses = &reader->misses[position / reader->large.piece_bytes % MISS_SLOTS];
    if (misses->position != position) {
        *misses = (struct misses){.position = position};
    }
    if (bytes < LONG_ENTRY_BYTES && (reader->scattered || ++misses->count < MISSES_FOR_LARGE)) {
        return &reader->small;
    }
    misses->count = 0;
    return &reader->large;
}

/* The piece of `shelf` that holds `position` or soon will. */
static struct piece *holder(struct rj_reader *reader, struct shelf *shelf, uint64_t position)
{
    struct piece *piece = find(shelf, position);
    if (piece == NULL || (position >= piece->end && piece->state != READING)) {
        return NULL;
    }
    touch(reader, shelf, piece);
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

/* Walks the pieces that hold a range below the floor, copying them if `memory` is given. It goes on
 * after a miss, so that all the reads start together. */
static enum rj_err visit(struct rj_reader *reader, uint64_t position, uint64_t bytes,
                         uint8_t *memory)
{
    enum rj_err result = RJ_OK;
    for (uint64_t at = position; at < position + bytes;) {
        struct shelf *shelf = &reader->large;
        struct piece *piece = holder(reader, shelf, at);
        if (piece == NULL || piece->state != READY) {
            struct piece *small = holder(reader, &reader->small, at);
            shelf = small != NULL ? &reader->small : shelf;
            piece = small != NULL ? small : piece;
        }
        if (piece == NULL) {
            shelf = shelf_for_miss(reader, at, bytes);
            result = start_read(reader, shelf, at);
            if (result != RJ_ERR_WAIT) {
                return result;
            }
        } else if (piece->state == FAILED) {
            forget(shelf, piece);
            return RJ_ERR_IO;
        } else if (piece->state == READING) {
            result = RJ_ERR_WAIT;
        } else {
            uint64_t end = rj_min(position + bytes, piece->end);
            if (memory != NULL) {
                memcpy(memory + (at - position), piece->data + (at - piece->node.key), end - at);
            } else {
                warm(piece->data + (at - piece->node.key), end - at);
            }
            if (!piece->used && shelf == &reader->large) {
                piece->used = true;
                read_ahead(reader, piece->node.key);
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
static const uint8_t *view(struct rj_reader *reader, uint64_t position, uint64_t bytes)
{
    const struct piece *piece = holder(reader, &reader->large, position);
    bool whole =
        piece != NULL && piece->state == READY && piece->used && position + bytes <= piece->end;
    return whole ? piece->data + (position - piece->node.key) : NULL;
}

const uint8_t *rj_reader_peek(struct rj_reader *reader, uint64_t position, uint32_t payload_bytes)
{
    const uint8_t *header = is_buffered(reader, position)
                                ? rj_log_at(reader->log, position)
                                : view(reader, position, RJ_ENTRY_HEADER_BYTES + payload_bytes);
    return header != NULL ? header + RJ_ENTRY_HEADER_BYTES : NULL;
}

enum rj_err rj_reader_load(struct rj_reader *reader, uint64_t position, uint32_t payload_bytes,
                           uint8_t *memory, struct rj_entry *out)
{
    uint8_t pieced[RJ_ENTRY_HEADER_BYTES];
    bool buffered = is_buffered(reader, position);
    const uint8_t *header = buffered ? rj_log_at(reader->log, position)
                                     : view(reader, position, sizeof pieced + payload_bytes);
    struct rj_slice checked = rj_slice_of(memory, payload_bytes);
    if (header != NULL) {
        checked.data = header + sizeof pieced;
        memcpy(memory, checked.data, payload_bytes);
    } else {
        enum rj_err err = copy(reader, false, position + sizeof pieced, payload_bytes, memory);
        if (err != RJ_OK || (err = copy(reader, false, position, sizeof pieced, pieced)) != RJ_OK) {
            return err;
        }
        header = pieced;
    }
    *out = rj_entry_read(header, reader->log->salt);
    out->payload.data = memory;
    bool sound = out->position == position && out->payload.len == payload_bytes &&
                 (buffered || rj_entry_is_intact(header, checked));
    return sound ? RJ_OK : RJ_ERR_DAMAGED;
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
