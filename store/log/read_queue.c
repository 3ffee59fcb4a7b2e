#include "store/log/read_queue.h"

#include "store/log/segments.h"

/* A disk takes as long over a read as over this many more bytes in it. */
#define READ_COST_BYTES (16 * RJ_KIB)
/* How much the disk is given at once: while a write waits for it, between writes, and without. */
#define BESIDE_WRITE_BYTES (128 * RJ_KIB)
#define BETWEEN_WRITES_BYTES (256 * RJ_KIB)
#define QUIET_BYTES (4 * RJ_MIB)
#define QUIET_AFTER_NS (100 * RJ_NS_PER_MS)
/* Open files are closed this often, so that a deleted segment gives its space back. */
#define CLOSE_AFTER_NS RJ_NS_PER_S

enum {
    MAX_READS = 512
};

void rj_read_queue_init(struct rj_read_queue *queue, struct rj_log *log)
{
    *queue = (struct rj_read_queue){
        .log = log,
        .close_at_ns = RJ_NEVER,
        .last_head = atomic_load(&log->head),
    };
    TAILQ_INIT(&queue->waiting);
    for (size_t i = 0; i < RJ_READ_QUEUE_FILES; i++) {
        queue->segments[i].file = -1;
    }
}

static void close_segment(struct rj_read_queue *queue, struct rj_open_segment *segment)
{
    if (segment->file >= 0) {
        queue->log->disk->close(queue->log->disk, segment->file);
        segment->file = -1;
    }
}

void rj_read_queue_fini(struct rj_read_queue *queue)
{
    for (size_t i = 0; i < RJ_READ_QUEUE_FILES; i++) {
        close_segment(queue, &queue->segments[i]);
    }
}

void rj_read_queue_begin_turn(struct rj_read_queue *queue, uint64_t now_ns)
{
    queue->now_ns = now_ns;
    if (now_ns < queue->close_at_ns) {
        return;
    }
    queue->close_at_ns = RJ_NEVER;
    for (size_t i = 0; i < RJ_READ_QUEUE_FILES; i++) {
        if (queue->segments[i].reads == 0) {
            close_segment(queue, &queue->segments[i]);
        } else {
            queue->close_at_ns = now_ns + CLOSE_AFTER_NS;
        }
    }
}

enum rj_err rj_read_queue_admit(struct rj_read_queue *queue, uint64_t position,
                                struct rj_open_segment **out)
{
    if (queue->count >= MAX_READS) {
        return RJ_ERR_FULL;
    }
    uint64_t base = rj_align_down(position, queue->log->segment_bytes);
    struct rj_open_segment *spare = NULL;
    for (size_t i = 0; i < RJ_READ_QUEUE_FILES; i++) {
        struct rj_open_segment *segment = &queue->segments[i];
        if (segment->file >= 0 && segment->base == base) {
            *out = segment;
            return RJ_OK;
        }
        if (segment->reads == 0 && (spare == NULL || segment->file < 0)) {
            spare = segment;
        }
    }
    if (spare == NULL) {
        return RJ_ERR_FULL;
    }
    close_segment(queue, spare);
    enum rj_err err = rj_segment_open(queue->log->disk, base, RJ_OPEN_READ, &spare->file);
    if (err != RJ_OK) {
        spare->file = -1;
        return err == RJ_ERR_NOT_FOUND ? RJ_ERR_DAMAGED : err;
    }
    spare->base = base;
    queue->close_at_ns = rj_min(queue->close_at_ns, queue->now_ns + CLOSE_AFTER_NS);
    *out = spare;
    return RJ_OK;
}

static uint64_t cost_of(const struct rj_segment_read *read)
{
    return READ_COST_BYTES + read->io.bytes;
}

static void retire(struct rj_segment_read *read)
{
    read->segment->reads--;
    read->queue->count--;
}

static void on_read(struct rj_disk_io *io, enum rj_err err)
{
    struct rj_segment_read *read = RJ_CONTAINER_OF(io, struct rj_segment_read, io);
    read->queue->started_cost -= cost_of(read);
    if (err == RJ_OK && read->left_bytes > 0) {
        io->at += io->bytes;
        io->data = (uint8_t *)io->data + io->bytes;
        TAILQ_INSERT_HEAD(&read->queue->waiting, read, line);
        return;
    }
    retire(read);
    read->done(read, err);
}

void rj_read_queue_add(struct rj_read_queue *queue, struct rj_segment_read *read,
                       struct rj_open_segment *segment, uint64_t position, void *data, size_t bytes)
{
    read->segment = segment;
    read->queue = queue;
    read->started = false;
    read->left_bytes = bytes;
    read->io = (struct rj_disk_io){
        .done = on_read,
        .file = segment->file,
        .at = position - segment->base,
        .data = data,
    };
    segment->reads++;
    queue->count++;
    TAILQ_INSERT_TAIL(&queue->waiting, read, line);
}

bool rj_read_queue_withdraw(struct rj_read_queue *queue, struct rj_segment_read *read)
{
    if (!read->started) {
        TAILQ_REMOVE(&queue->waiting, read, line);
        retire(read);
    }
    return !read->started;
}

uint64_t rj_read_queue_share(struct rj_read_queue *queue, uint64_t least, uint64_t quiet)
{
    uint64_t head = atomic_load(&queue->log->head);
    if (head != queue->last_head) {
        queue->last_head = head;
        queue->quiet_at_ns = queue->looked_ns + QUIET_AFTER_NS; /* It may have grown long ago. */
    }
    queue->looked_ns = queue->now_ns;
    return queue->now_ns < queue->quiet_at_ns ? least + rj_log_unsynced_bytes(queue->log) : quiet;
}

void rj_read_queue_end_turn(struct rj_read_queue *queue)
{
    if (TAILQ_EMPTY(&queue->waiting)) {
        return;
    }
    bool writing = rj_log_unsynced_bytes(queue->log) > 0;
    uint64_t share = rj_read_queue_share(queue, writing ? BESIDE_WRITE_BYTES : BETWEEN_WRITES_BYTES,
                                         QUIET_BYTES);
    for (struct rj_segment_read *read;
         (read = TAILQ_FIRST(&queue->waiting)) != NULL && queue->started_cost < share;) {
        TAILQ_REMOVE(&queue->waiting, read, line);
        read->started = true;
        read->io.bytes = rj_min(read->left_bytes, rj_align_down(share, RJ_BLOCK_BYTES));
        read->left_bytes -= read->io.bytes;
        queue->started_cost += cost_of(read);
        queue->total_cost += cost_of(read);
        rj_counter_add(&queue->total_bytes, read->io.bytes);
        queue->disk->submit(queue->disk, &read->io);
    }
}
