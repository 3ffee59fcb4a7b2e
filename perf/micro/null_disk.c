#include "perf/micro/null_disk.h"

#include <string.h>

#include "store/replica/membership.h"

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static enum rj_err open_file(struct rj_disk *disk, const char *name, enum rj_open_mode mode,
                             int *file)
{
    /* The store looks for these by name, and opens no other file that it did not make. */
    bool sought = strstr(name, "checkpoint") != NULL || strcmp(name, RJ_MEMBERSHIP_NAME) == 0;
    *file = 0;
    return mode != RJ_OPEN_CREATE && sought ? RJ_ERR_NOT_FOUND : RJ_OK;
}

static void close_file(struct rj_disk *disk, int file)
{
}

static enum rj_err read_zeros(struct rj_disk *disk, int file, uint64_t at, void *data, size_t bytes)
{
    memset(data, 0, bytes);
    return RJ_OK;
}

static enum rj_err write_file(struct rj_disk *disk, int file, uint64_t at, const void *data,
                              size_t bytes)
{
    return RJ_OK;
}

static enum rj_err sync_file(struct rj_disk *disk, int file)
{
    return RJ_OK;
}

static enum rj_err size_file(struct rj_disk *disk, int file, struct rj_file_size *out)
{
    *out = (struct rj_file_size){0};
    return RJ_OK;
}

static enum rj_err allocate(struct rj_disk *disk, int file, uint64_t bytes)
{
    return RJ_OK;
}

static enum rj_err punch(struct rj_disk *disk, int file, uint64_t at, uint64_t bytes)
{
    return RJ_OK;
}

static enum rj_err rename_file(struct rj_disk *disk, const char *from, const char *to)
{
    return RJ_OK;
}

static enum rj_err remove_file(struct rj_disk *disk, const char *name)
{
    return RJ_OK;
}

static enum rj_err sync_directory(struct rj_disk *disk)
{
    return RJ_OK;
}

static enum rj_err list(struct rj_disk *disk, rj_name_visitor *visit, void *context)
{
    return RJ_OK;
}

static enum rj_err free_bytes(struct rj_disk *disk, uint64_t *out)
{
    *out = 1024 * RJ_GIB;
    return RJ_OK;
}

/* NOLINTEND(misc-unused-parameters) */

struct rj_disk *rj_null_disk(void)
{
    static struct rj_disk disk = {
        .open = open_file,
        .close = close_file,
        .read = read_zeros,
        .write = write_file,
        .sync = sync_file,
        .size = size_file,
        .allocate = allocate,
        .punch = punch,
        .rename = rename_file,
        .remove = remove_file,
        .sync_directory = sync_directory,
        .list = list,
        .free_bytes = free_bytes,
    };
    return &disk;
}

static void submit(struct rj_disk_queue *queue, struct rj_disk_io *io)
{
    struct rj_null_disk_queue *self = RJ_CONTAINER_OF(queue, struct rj_null_disk_queue, queue);
    if (!io->write) {
        memset(io->data, 0, io->bytes);
    }
    io->scratch[0] = self->newest;
    self->newest = io;
    queue->in_flight++;
}

void rj_null_disk_queue_init(struct rj_null_disk_queue *queue)
{
    *queue = (struct rj_null_disk_queue){.queue.submit = submit};
}

unsigned rj_null_disk_queue_step(struct rj_null_disk_queue *queue)
{
    unsigned count = 0;
    for (struct rj_disk_io *io; (io = queue->newest) != NULL; count++) {
        queue->newest = io->scratch[0];
        queue->queue.in_flight--;
        io->done(io, RJ_OK);
    }
    return count;
}
