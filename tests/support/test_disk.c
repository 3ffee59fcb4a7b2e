#include "tests/support/test_disk_state.h"
#include "tests/support/test_memory.h"

#define STEPS_PER_STRAY_LANDING 4

struct rj_test_disk_queue {
    struct rj_disk_queue queue;
    struct rj_test_disk *disk;
    struct rj_test_disk_queue *next;
};

struct rj_stray_write {
    struct rj_stray_write *next;
    struct rj_inode *inode; /* Held. */
    uint64_t at;
    size_t bytes;
    uint8_t data[];
};

static void lock(struct rj_test_disk *disk)
{
    pthread_mutex_lock(&disk->lock);
}

static void unlock(struct rj_test_disk *disk)
{
    pthread_mutex_unlock(&disk->lock);
}

struct rj_test_disk *rj_test_disk_create(uint64_t seed)
{
    struct rj_test_disk *disk = rj_test_zeroed(sizeof *disk);
    disk->interface = rj_test_disk_calls;
    pthread_mutex_init(&disk->lock, NULL);
    disk->random.state = rj_mix(seed);
    disk->capacity_bytes = 1024 * RJ_GIB;
    return disk;
}

void rj_test_disk_destroy(struct rj_test_disk *disk)
{
    rj_test_disk_land_strays(disk, NULL);
    rj_names_fini(&disk->names);
    while (disk->queues != NULL) {
        struct rj_test_disk_queue *queue = disk->queues;
        disk->queues = queue->next;
        free(queue);
    }
    pthread_mutex_destroy(&disk->lock);
    free(disk->queued);
    free(disk->files);
    free(disk);
}

struct rj_disk *rj_test_disk_interface(struct rj_test_disk *disk)
{
    return &disk->interface;
}

static struct rj_test_disk *disk_of(struct rj_disk_queue *queue)
{
    return RJ_CONTAINER_OF(queue, struct rj_test_disk_queue, queue)->disk;
}

static void submit(struct rj_disk_queue *queue, struct rj_disk_io *io)
{
    struct rj_test_disk *disk = disk_of(queue);
    lock(disk);
    (void)rj_test_disk_target(disk, io);
    io->queue = queue;
    queue->in_flight++;
    disk->queued = rj_test_resize(disk->queued, (disk->queued_count + 1) * sizeof(void *));
    disk->queued[disk->queued_count++] = io;
    unlock(disk);
}

struct rj_disk_queue *rj_test_disk_add_queue(struct rj_test_disk *disk)
{
    struct rj_test_disk_queue *queue = rj_test_zeroed(sizeof *queue);
    lock(disk);
    *queue = (struct rj_test_disk_queue){{.submit = submit}, disk, disk->queues};
    disk->queues = queue;
    unlock(disk);
    return &queue->queue;
}

/* Removes a random operation of `queue`, or with NULL of any queue. */
static struct rj_disk_io *pick_queued(struct rj_test_disk *disk, const struct rj_disk_queue *queue)
{
    if (disk->queued_count == 0 || (disk->stalled && !disk->off)) {
        return NULL;
    }
    size_t first = rj_random_below(&disk->random, disk->queued_count);
    for (size_t i = 0; i < disk->queued_count; i++) {
        struct rj_disk_io **slot = &disk->queued[(first + i) % disk->queued_count];
        struct rj_disk_io *io = *slot;
        if (queue == NULL || io->queue == queue) {
            *slot = disk->queued[--disk->queued_count];
            io->queue->in_flight--;
            return io;
        }
    }
    return NULL;
}

static bool step(struct rj_test_disk *disk, const struct rj_disk_queue *queue)
{
    lock(disk);
    struct rj_disk_io *io = pick_queued(disk, queue);
    if (io == NULL) {
        unlock(disk);
        return false;
    }
    enum rj_err err = rj_test_disk_transfer(disk, io, RJ_LAND_DURABLY);
    disk->failed_queued_writes += io->write && err != RJ_OK && !disk->off;
    if (!disk->off && rj_random_below(&disk->random, STEPS_PER_STRAY_LANDING) == 0) {
        rj_test_disk_land_strays(disk, NULL);
    }
    unlock(disk);
    io->done(io, err);
    return true;
}

bool rj_test_disk_step(struct rj_test_disk *disk)
{
    return step(disk, NULL);
}

bool rj_test_disk_step_queue(struct rj_disk_queue *queue)
{
    return step(disk_of(queue), queue);
}

unsigned rj_test_disk_drain(struct rj_test_disk *disk)
{
    unsigned count = 0;
    while (step(disk, NULL)) {
        count++;
    }
    return count;
}

void rj_test_disk_land_strays(struct rj_test_disk *disk, const struct rj_inode *inode)
{
    for (struct rj_stray_write **link = &disk->strays; *link != NULL;) {
        struct rj_stray_write *stray = *link;
        if (inode != NULL && stray->inode != inode) {
            link = &stray->next;
            continue;
        }
        rj_image_write(&stray->inode->image, &disk->random, RJ_LAND_UNSYNCED, stray->at,
                       stray->data, stray->bytes);
        stray->inode->holders--;
        *link = stray->next;
        free(stray);
    }
}

static void add_stray(struct rj_test_disk *disk, const struct rj_disk_io *io)
{
    struct rj_stray_write *stray = rj_test_resize(NULL, sizeof *stray + io->bytes);
    *stray = (struct rj_stray_write){
        .next = disk->strays,
        .inode = rj_test_disk_target(disk, io),
        .at = io->at,
        .bytes = io->bytes,
    };
    memcpy(stray->data, io->data, io->bytes);
    stray->inode->holders++;
    disk->strays = stray;
}

/* After a kill the disk is off already, and its queued operations have met their fate. */
static void lose_power(struct rj_test_disk *disk)
{
    for (size_t i = 0; i < disk->queued_count && !disk->off; i++) {
        if (disk->queued[i]->write) {
            add_stray(disk, disk->queued[i]);
        }
    }
    rj_test_disk_land_strays(disk, NULL);
    rj_names_power_cut(&disk->names);
    disk->off = true;
}

void rj_test_disk_power_cut(struct rj_test_disk *disk)
{
    lock(disk);
    lose_power(disk);
    unlock(disk);
}

static void arm(struct rj_test_disk *disk, uint64_t nth, void (*cut)(struct rj_test_disk *disk))
{
    lock(disk);
    disk->cut_at_operation = nth == 0 ? 0 : disk->operations + nth;
    disk->cut = cut;
    unlock(disk);
}

void rj_test_disk_power_cut_at(struct rj_test_disk *disk, uint64_t nth)
{
    arm(disk, nth, lose_power);
}

static void lose_process(struct rj_test_disk *disk)
{
    for (size_t i = 0; i < disk->queued_count && !disk->off; i++) {
        const struct rj_disk_io *io = disk->queued[i];
        if (io->write && rj_random_below(&disk->random, 2)) {
            add_stray(disk, io);
        } else if (io->write) {
            rj_image_write(&rj_test_disk_target(disk, io)->image, &disk->random, RJ_LAND_IN_PART,
                           io->at, io->data, io->bytes);
        }
    }
    disk->off = true;
}

void rj_test_disk_kill(struct rj_test_disk *disk)
{
    lock(disk);
    lose_process(disk);
    unlock(disk);
}

void rj_test_disk_kill_at(struct rj_test_disk *disk, uint64_t nth)
{
    arm(disk, nth, lose_process);
}

bool rj_test_disk_is_off(struct rj_test_disk *disk)
{
    lock(disk);
    bool off = disk->off;
    unlock(disk);
    return off;
}

void rj_test_disk_restart(struct rj_test_disk *disk)
{
    lock(disk);
    RJ_ASSERT(disk->off);
    for (size_t i = 0; i < disk->file_count; i++) {
        if (disk->files[i].inode != NULL) {
            disk->files[i].inode->holders--;
        }
    }
    for (struct rj_test_disk_queue *queue = disk->queues; queue != NULL; queue = queue->next) {
        queue->queue.in_flight = 0;
    }
    disk->file_count = disk->queued_count = 0;
    disk->off = disk->stalled = false;
    disk->cut_at_operation = 0;
    memset(disk->failures, 0, sizeof disk->failures);
    unlock(disk);
}

void rj_test_disk_fail(struct rj_test_disk *disk, enum rj_test_disk_call call, enum rj_err err,
                       unsigned count)
{
    lock(disk);
    disk->failures[call] = (struct rj_planned_failure){err, count};
    unlock(disk);
}

void rj_test_disk_stall(struct rj_test_disk *disk, bool stalled)
{
    lock(disk);
    disk->stalled = stalled;
    unlock(disk);
}

void rj_test_disk_set_capacity(struct rj_test_disk *disk, uint64_t bytes)
{
    lock(disk);
    disk->capacity_bytes = bytes;
    unlock(disk);
}

static struct rj_image *lock_image(struct rj_test_disk *disk, const char *name)
{
    lock(disk);
    struct rj_inode *inode = rj_names_find(&disk->names, name);
    RJ_ASSERT(inode != NULL);
    return &inode->image;
}

/* Turns each byte of a range into `(byte & keep) ^ flip`. */
static void damage(struct rj_test_disk *disk, const char *name, uint64_t at, size_t bytes,
                   uint8_t keep, uint8_t flip)
{
    struct rj_image *image = lock_image(disk, name);
    uint64_t file_bytes = image->bytes;
    RJ_ASSERT(at + bytes <= file_bytes);
    uint64_t from = rj_align_down(at, RJ_BLOCK_BYTES);
    size_t span = rj_align_up(at + bytes, RJ_BLOCK_BYTES) - from;
    uint8_t *blocks = rj_test_zeroed(span);
    rj_image_read(image, from, blocks, span);
    for (size_t i = at - from; i < at - from + bytes; i++) {
        blocks[i] = (blocks[i] & keep) ^ flip;
    }
    rj_image_write(image, &disk->random, RJ_LAND_DURABLY, from, blocks, span);
    rj_image_shorten(image, &disk->random, file_bytes);
    rj_image_sync(image);
    free(blocks);
    unlock(disk);
}

void rj_test_disk_flip_bit(struct rj_test_disk *disk, const char *name, uint64_t at, unsigned bit)
{
    RJ_ASSERT(bit < 8);
    damage(disk, name, at, 1, UINT8_MAX, (uint8_t)(1U << bit));
}

void rj_test_disk_zero(struct rj_test_disk *disk, const char *name, uint64_t at, size_t bytes)
{
    damage(disk, name, at, bytes, 0, 0);
}

void rj_test_disk_shorten(struct rj_test_disk *disk, const char *name, uint64_t bytes)
{
    struct rj_image *image = lock_image(disk, name);
    rj_image_shorten(image, &disk->random, bytes);
    rj_image_sync(image);
    unlock(disk);
}

void rj_test_disk_copy(struct rj_test_disk *disk, const char *from, const char *to)
{
    const struct rj_image *source = lock_image(disk, from);
    struct rj_inode *copy = rj_names_add(&disk->names);
    rj_image_copy(source, &copy->image);
    rj_names_set(&disk->names, copy, to, true);
    unlock(disk);
}

bool rj_test_disk_has(struct rj_test_disk *disk, const char *name)
{
    lock(disk);
    bool found = rj_names_find(&disk->names, name) != NULL;
    unlock(disk);
    return found;
}

void rj_test_disk_peek(struct rj_test_disk *disk, const char *name, uint64_t at, void *data,
                       size_t bytes)
{
    rj_image_read(lock_image(disk, name), at, data, bytes);
    unlock(disk);
}

struct rj_test_disk_usage rj_test_disk_usage(struct rj_test_disk *disk)
{
    lock(disk);
    struct rj_test_disk_usage usage = {
        .operations = disk->operations,
        .failed_calls = disk->failed_calls,
        .failed_queued_writes = disk->failed_queued_writes,
        .punches = disk->punches,
        .allocated_bytes = rj_names_allocated_bytes(&disk->names),
        .queued = (unsigned)disk->queued_count,
    };
    for (size_t i = 0; i < disk->file_count; i++) {
        usage.open_files += disk->files[i].inode != NULL;
    }
    unlock(disk);
    return usage;
}
