#include "store/os/linux_disk.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "tests/support/test.h"
#include "tests/support/test_folder.h"
#include "tests/support/test_reports.h"

#define RUN_BYTES (4 * RJ_BLOCK_BYTES)

static char scratch[32];
static char path[64];
static struct rj_disk *disk;
static struct rj_doorbell bell;
static struct rj_linux_disk_queue queue;
static int file;
static _Alignas(RJ_BLOCK_BYTES) uint8_t data[RUN_BYTES];
static enum rj_err queued_outcome;

/* Works under the build directory, since /tmp often has no direct I/O. */
static int start(void **state)
{
    (void)state;
    struct rj_reactor *reactor = NULL;
    rj_test_capture_reports();
    (void)snprintf(scratch, sizeof scratch, "linux-disk-XXXXXX");
    assert_non_null(mkdtemp(scratch));
    (void)snprintf(path, sizeof path, "%s/deep//data/", scratch);
    assert_ok(rj_linux_disk_create(path, &disk));
    assert_ok(disk->open(disk, "f", RJ_OPEN_CREATE, &file));
    assert_ok(rj_doorbell_init(&bell));
    assert_ok(rj_reactor_create(&bell, &reactor));
    rj_linux_disk_queue_init(&queue, reactor);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    rj_reactor_destroy(queue.reactor);
    rj_doorbell_fini(&bell);
    disk->close(disk, file);
    rj_linux_disk_destroy(disk);
    return rj_test_remove_folder(scratch);
}

static void on_done(struct rj_disk_io *io, enum rj_err err)
{
    (void)io;
    queued_outcome = err;
}

/* Moves all of `data`, blocking or through the queue. */
static enum rj_err transfer(bool queued, bool write, uint64_t at)
{
    if (!queued) {
        return write ? disk->write(disk, file, at, data, sizeof data)
                     : disk->read(disk, file, at, data, sizeof data);
    }
    struct rj_disk_io io = {.done = on_done,
                            .write = write,
                            .file = file,
                            .at = at,
                            .data = data,
                            .bytes = sizeof data};
    queue.queue.submit(&queue.queue, &io);
    assert_int_equal(queue.queue.in_flight, 1);
    while (queue.queue.in_flight > 0) {
        rj_reactor_sleep(queue.reactor, RJ_NEVER);
        (void)rj_reactor_poll(queue.reactor);
    }
    return queued_outcome;
}

static void assert_reads(bool queued, uint64_t at, uint8_t fill, size_t bytes_before_zeros)
{
    uint8_t expected[RUN_BYTES] = {0};
    memset(expected, fill, bytes_before_zeros);
    memset(data, '?', sizeof data);
    assert_ok(transfer(queued, false, at));
    assert_memory_equal(data, expected, sizeof data);
}

static void what_is_written_reads_back_with_zeros_past_the_end(void **state)
{
    (void)state;
    for (int queued = 0; queued < 2; queued++) {
        memset(data, 'a' + queued, sizeof data);
        assert_ok(transfer(queued, true, 0));
        assert_ok(disk->sync(disk, file));
        assert_reads(!queued, 0, 'a' + queued, RUN_BYTES);
        assert_reads(queued, RJ_BLOCK_BYTES, 'a' + queued, RUN_BYTES - RJ_BLOCK_BYTES);
        assert_reads(queued, RJ_GIB, 0, 0);
        assert_int_equal(ftruncate(file, 5000), 0);
        assert_reads(queued, 0, 'a' + queued, 5000);
    }
}

static void allocating_keeps_contents_and_punching_frees_them(void **state)
{
    (void)state;
    struct rj_file_size before;
    struct rj_file_size after;
    memset(data, 'a', sizeof data);
    assert_ok(transfer(false, true, 0));
    assert_ok(disk->allocate(disk, file, RJ_MIB));
    assert_ok(disk->allocate(disk, file, RJ_BLOCK_BYTES));
    assert_reads(false, RJ_BLOCK_BYTES, 'a', RUN_BYTES - RJ_BLOCK_BYTES);
    assert_ok(disk->size(disk, file, &before));
    assert_int_equal(before.bytes, RJ_MIB);

    enum rj_err err = disk->punch(disk, file, RJ_BLOCK_BYTES, RJ_MIB);
    if (err == RJ_ERR_UNSUPPORTED) {
        skip();
    }
    assert_ok(err);
    assert_reads(false, 0, 'a', RJ_BLOCK_BYTES);
    assert_ok(disk->size(disk, file, &after));
    assert_int_equal(after.bytes, RJ_MIB);
    assert_true(after.allocated_bytes < RJ_MIB / 2);
}

static void append_name(void *names, const char *name)
{
    (void)snprintf(strchr(names, '\0'), RJ_FILE_NAME_BYTES, "%s", name);
}

static void names_come_and_go_and_missing_ones_are_not_reported(void **state)
{
    (void)state;
    char names[4 * RJ_FILE_NAME_BYTES] = "";
    int missing = -1;
    uint64_t free_bytes = 0;
    rj_test_capture_reports();
    assert_ok(disk->list(disk, append_name, names));
    assert_ok(disk->rename(disk, "f", "g"));
    assert_ok(disk->list(disk, append_name, names));
    assert_ok(disk->remove(disk, "g"));
    assert_ok(disk->sync_directory(disk));
    assert_ok(disk->list(disk, append_name, names));
    assert_string_equal(names, "fg");

    assert_int_equal(disk->open(disk, "g", RJ_OPEN_WRITE, &missing), RJ_ERR_NOT_FOUND);
    assert_int_equal(disk->rename(disk, "g", "f"), RJ_ERR_NOT_FOUND);
    assert_int_equal(disk->remove(disk, "g"), RJ_ERR_NOT_FOUND);
    assert_int_equal(rj_test_reports.count, 0);
    assert_ok(disk->free_bytes(disk, &free_bytes));
    assert_true(free_bytes > 0);
}

static void files_are_private_and_direct(void **state)
{
    (void)state;
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(fstat(file, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    if (!(fcntl(file, F_GETFL) & O_DIRECT)) {
        assert_reported("no direct I/O");
    }
}

static void a_write_that_gets_only_part_way_fails_with_the_files_name(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    for (int queued = 0; queued < 2; queued++) {
        rj_test_capture_reports();
        (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){RJ_BLOCK_BYTES, usual.rlim_max});
        enum rj_err err = transfer(queued, true, 0);
        (void)setrlimit(RLIMIT_FSIZE, &usual);
        assert_int_equal(err, RJ_ERR_IO);
        assert_reported("/data/f: File too large");
    }
}

static void a_second_user_of_the_directory_is_refused(void **state)
{
    (void)state;
    struct rj_disk *second = NULL;
    assert_int_equal(rj_linux_disk_create(path, &second), RJ_ERR_LOCKED);
    assert_reported(path);
    assert_reported("store.dir");
}

static void a_path_that_is_no_directory_is_explained(void **state)
{
    (void)state;
    char under_a_file[sizeof path + 8];
    struct rj_disk *second = NULL;
    (void)snprintf(under_a_file, sizeof under_a_file, "%sf/data", path);
    assert_int_equal(rj_linux_disk_create(under_a_file, &second), RJ_ERR_IO);
    assert_reported("Not a directory");
    assert_int_equal(rj_linux_disk_create("", &second), RJ_ERR_IO);
}

static atomic_int let_go;

static void linger(void)
{
    uint64_t until_ns = rj_clock_read().mono_ns + 20 * RJ_NS_PER_MS;
    while (rj_clock_nap_before(until_ns)) {
    }
    let_go++;
}

/* Like a killed process, it lets go of the directory first and of its file later. */
static void *die_slowly(void *argument)
{
    linger();
    rj_linux_disk_destroy(disk);
    linger();
    (void)flock(file, LOCK_UN);
    return argument;
}

static void a_successor_waits_for_the_directory_and_for_the_last_writer(void **state)
{
    (void)state;
    pthread_t dying;
    struct rj_disk *successor = NULL;
    int recovered = -1;
    assert_int_equal(pthread_create(&dying, NULL, die_slowly, NULL), 0);
    assert_ok(rj_linux_disk_create(path, &successor));
    assert_true(let_go >= 1);
    assert_ok(successor->open(successor, "f", RJ_OPEN_RECOVER, &recovered));
    assert_int_equal(let_go, 2);
    assert_int_equal(pthread_join(dying, NULL), 0);
    disk = successor;

    assert_int_equal(flock(file, LOCK_EX | LOCK_NB), -1);
    assert_int_equal(flock(file, LOCK_SH | LOCK_NB), 0);
    disk->close(disk, recovered);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_is_written_reads_back_with_zeros_past_the_end),
        TEST(allocating_keeps_contents_and_punching_frees_them),
        TEST(names_come_and_go_and_missing_ones_are_not_reported),
        TEST(files_are_private_and_direct),
        TEST(a_write_that_gets_only_part_way_fails_with_the_files_name),
        TEST(a_second_user_of_the_directory_is_refused),
        TEST(a_path_that_is_no_directory_is_explained),
        TEST(a_successor_waits_for_the_directory_and_for_the_last_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
