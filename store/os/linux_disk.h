/* The disk interface on a real directory, with direct I/O wherever the file system has it. */
#pragma once
#include "store/os/disk.h"
#include "store/os/reactor.h"

/* Creates the directory if need be, private to this user, and locks it against other processes
 * (RJ_ERR_LOCKED). On failure it reports the path, the cause and the remedy. */
RJ_MUST_USE enum rj_err rj_linux_disk_create(const char *path, struct rj_disk **out);
/* For a reader: creates nothing, and keeps writers out but not other readers. Reports nothing, and
 * gives 0 or an errno, which is EWOULDBLOCK if a writer has the directory. */
RJ_MUST_USE int rj_linux_disk_inspect(const char *path, struct rj_disk **out);
void rj_linux_disk_destroy(struct rj_disk *disk);

struct rj_linux_disk_queue {
    struct rj_disk_queue queue;
    struct rj_reactor *reactor;
};

void rj_linux_disk_queue_init(struct rj_linux_disk_queue *queue, struct rj_reactor *reactor);
