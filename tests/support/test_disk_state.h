/* What the two halves of the test disk share: test_disk_calls.c serves the disk interface, and
 * test_disk.c serves the test. Every function here expects the lock to be held. */
#pragma once
#include <pthread.h>

#include "tests/support/test_disk.h"
#include "tests/support/test_disk_names.h"

struct rj_test_disk {
    struct rj_disk interface;
    pthread_mutex_t lock;
    struct rj_random random;
    struct rj_names names;
    uint64_t capacity_bytes;
    bool off;
    bool stalled;
    uint64_t operations;
    uint64_t failed_calls;
    uint64_t failed_queued_writes;
    uint64_t punches;
    uint64_t cut_at_operation;
    void (*cut)(struct rj_test_disk *disk); /* The crash that comes then. */
    struct rj_planned_failure {
        enum rj_err err;
        unsigned count;
    } failures[RJ_TEST_DISK_CALL_KINDS];

    /* A file's number is its index. Numbers are reused, like descriptors. */
    struct rj_open_file {
        struct rj_inode *inode; /* NULL when closed. */
        bool writable;
    } * files;
    size_t file_count;

    struct rj_disk_io **queued;
    size_t queued_count;
    struct rj_test_disk_queue *queues;
    struct rj_stray_write *strays;
};

/* The function table of the disk interface. */
extern const struct rj_disk rj_test_disk_calls;

/* The open file that `io` names, which must suit it. */
struct rj_inode *rj_test_disk_target(struct rj_test_disk *disk, const struct rj_disk_io *io);
/* Performs a read or write as one counted operation. */
enum rj_err rj_test_disk_transfer(struct rj_test_disk *disk, const struct rj_disk_io *io,
                                  enum rj_landing landing);
/* Lands the writes that a killed process left on `inode`, or with NULL on every file. */
void rj_test_disk_land_strays(struct rj_test_disk *disk, const struct rj_inode *inode);
