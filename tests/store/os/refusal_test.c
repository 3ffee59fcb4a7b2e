/* What the kernel and the allocator may refuse. The program is linked with `--wrap`. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/base/pool.h"
#include "store/os/linux_disk.h"
#include "store/os/linux_transfer.h"
#include "store/os/region.h"
#include "tests/support/test.h"
#include "tests/support/test_reports.h"

static const char *refused = "";
static int reason;

/* The next call of that name fails. */
static void refuse(const char *call, int error)
{
    refused = call;
    reason = error;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*,bugprone-macro-parentheses,readability-*) */
#define WRAP(type, failure, name, arguments, ...) \
    type __real_##name(__VA_ARGS__);              \
    type __wrap_##name(__VA_ARGS__);              \
    type __wrap_##name(__VA_ARGS__)               \
    {                                             \
        if (strcmp(refused, #name) != 0) {        \
            return __real_##name arguments;       \
        }                                         \
        refused = "";                             \
        errno = reason;                           \
        return failure;                           \
    }
WRAP(void *, NULL, malloc, (bytes), size_t bytes)
WRAP(void *, NULL, calloc, (count, bytes), size_t count, size_t bytes)
WRAP(void *, NULL, aligned_alloc, (unit, bytes), size_t unit, size_t bytes)
WRAP(int, -1, eventfd, (count, flags), unsigned count, int flags)
WRAP(int, -1, flock, (file, kind), int file, int kind)
WRAP(int, -1, mkdir, (path, mode), const char *path, mode_t mode)
WRAP(int, -1, fcntl64, (file, command, value), int file, int command, long value)
WRAP(int, -1, fallocate64, (file, mode, at, bytes), int file, int mode, off_t at, off_t bytes)
WRAP(int, -1, scandirat64, (at, path, out, keep, order), int at, const char *path, void *out,
     void *keep, void *order)
/* NOLINTEND(bugprone-reserved-identifier,cert-*,bugprone-macro-parentheses,readability-*) */

static void a_lack_of_memory_or_descriptors_is_an_error(void **state)
{
    (void)state;
    struct rj_pool *pool = NULL;
    refuse("aligned_alloc", ENOMEM);
    assert_int_equal(rj_pool_create(RJ_MIB, &pool), RJ_ERR_NO_MEMORY);
    assert_ok(rj_pool_create(RJ_MIB, &pool));
    refuse("malloc", ENOMEM);
    assert_null(rj_pool_take(pool, 100));
    assert_int_equal(rj_pool_used_bytes(pool), 0);
    rj_pool_destroy(pool);
    assert_null(rj_region_map(SIZE_MAX / 4, false));

    struct rj_doorbell bell;
    refuse("eventfd", EMFILE);
    assert_int_equal(rj_doorbell_init(&bell), RJ_ERR_SYSTEM);
    assert_reported(strerror(EMFILE));
    refuse("calloc", ENOMEM);
    assert_int_equal(rj_reactor_create(&bell, &(struct rj_reactor *){0}), RJ_ERR_NO_MEMORY);
}

static void a_file_system_that_lacks_a_feature_is_used_without_it(void **state)
{
    struct rj_disk *disk = NULL;
    assert_ok(rj_linux_disk_create(*state, &disk));
    int file = -1;
    refuse("fcntl64", EINVAL);
    assert_ok(disk->open(disk, "file", RJ_OPEN_CREATE, &file));
    assert_reported("no direct I/O");
    for (uint64_t blocks = 2; blocks > 0; blocks--) {
        refuse("fallocate64", EOPNOTSUPP);
        assert_ok(disk->allocate(disk, file, blocks * RJ_BLOCK_BYTES));
        struct rj_file_size size;
        assert_ok(disk->size(disk, file, &size));
        assert_int_equal(size.bytes, 2 * RJ_BLOCK_BYTES);
    }
    refuse("fallocate64", EOPNOTSUPP);
    assert_int_equal(disk->punch(disk, file, 0, RJ_BLOCK_BYTES), RJ_ERR_UNSUPPORTED);
    refuse("fallocate64", EDQUOT);
    assert_int_equal(disk->allocate(disk, file, RJ_MIB), RJ_ERR_DISK_FULL);
    disk->close(disk, file);

    refuse("flock", ENOLCK);
    assert_int_equal(disk->open(disk, "file", RJ_OPEN_RECOVER, &file), RJ_ERR_IO);
    assert_reported("outwait the previous writer");
    assert_ok(disk->remove(disk, "file"));
    refuse("scandirat64", EIO);
    assert_int_equal(disk->list(disk, NULL, NULL), RJ_ERR_IO);
    rj_linux_disk_destroy(disk);
}

static void a_directory_that_cannot_be_had_is_explained(void **state)
{
    struct rj_disk *disk = NULL;
    char inner[128];
    (void)snprintf(inner, sizeof inner, "%s/inner", (const char *)*state);
    refuse("mkdir", EROFS);
    assert_int_equal(rj_linux_disk_create(inner, &disk), RJ_ERR_DENIED);
    refuse("calloc", ENOMEM);
    assert_int_equal(rj_linux_disk_create(*state, &disk), RJ_ERR_IO);
    assert_int_equal(rj_linux_disk_inspect(inner, &disk), ENOENT);
    refuse("calloc", ENOMEM);
    assert_int_equal(rj_linux_disk_inspect(*state, &disk), ENOMEM);
}

static void an_interrupted_transfer_goes_on(void **state)
{
    (void)state;
    size_t moved = 0;
    assert_int_equal(rj_linux_transfer_advance(&(struct rj_disk_io){0}, -EINTR, &moved),
                     RJ_ERR_WAIT);
}

static int make_directory(void **state)
{
    static char path[] = "/tmp/ramjet-refusal-XXXXXX";
    rj_test_capture_reports();
    return (*state = mkdtemp(path)) == NULL;
}

static int remove_directory(void **state)
{
    return rmdir(*state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lack_of_memory_or_descriptors_is_an_error),
        cmocka_unit_test(a_file_system_that_lacks_a_feature_is_used_without_it),
        cmocka_unit_test(a_directory_that_cannot_be_had_is_explained),
        cmocka_unit_test(an_interrupted_transfer_goes_on),
    };
    return cmocka_run_group_tests(tests, make_directory, remove_directory);
}
