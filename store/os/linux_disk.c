#include "store/os/linux_disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "codec/base/assert.h"
#include "store/os/clock.h"
#include "store/os/linux_transfer.h"
#include "store/os/report.h"

/* A killed process keeps its locks until the kernel has torn it down. */
#define DIRECTORY_PATIENCE_NS (2 * RJ_NS_PER_S)
/* Its queued writes keep their file, and so that file's lock, until the device has finished. */
#define STRAY_WRITE_PATIENCE_NS (30 * RJ_NS_PER_S)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct linux_disk {
    struct rj_disk disk;
    int directory;
    atomic_bool warned_of_buffering;
};

static struct linux_disk *linux_disk_of(struct rj_disk *disk)
{
    return RJ_CONTAINER_OF(disk, struct linux_disk, disk);
}

/* The outcome of a system call that returned `result` and left its reason in errno. */
static enum rj_err outcome(int result, const char *action, int file, const char *name)
{
    return result >= 0 ? RJ_OK : rj_linux_failure(errno, action, file, name);
}

static int lock_within(int file, int kind, uint64_t patience_ns)
{
    uint64_t deadline_ns = rj_clock_mono_ns() + patience_ns;
    while (flock(file, kind | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || !rj_clock_nap_before(deadline_ns)) {
            return -1;
        }
    }
    return 0;
}

static enum rj_err lock_for_writing(int file, enum rj_open_mode mode)
{
    if (mode == RJ_OPEN_RECOVER && lock_within(file, LOCK_EX, STRAY_WRITE_PATIENCE_NS) < 0) {
        return rj_linux_failure(errno, "outwait the previous writer of", file, NULL);
    }
    return outcome(lock_within(file, LOCK_SH, STRAY_WRITE_PATIENCE_NS), "lock", file, NULL);
}

static enum rj_err go_direct(struct linux_disk *self, int file)
{
    int result = fcntl(file, F_SETFL, O_DIRECT);
    if (result == 0 || errno != EINVAL) {
        return outcome(result, "use direct I/O on", file, NULL);
    }
    if (!atomic_exchange(&self->warned_of_buffering, true)) {
        rj_report(RJ_WARNING, "the file system under store.dir has no direct I/O, so the store "
                              "goes through the page cache and is slower");
    }
    return RJ_OK;
}

static enum rj_err open_file(struct rj_disk *disk, const char *name, enum rj_open_mode mode,
                             int *out)
{
    static const int flags[] = {
        [RJ_OPEN_READ] = O_RDONLY,
        [RJ_OPEN_RECOVER] = O_RDWR,
        [RJ_OPEN_WRITE] = O_RDWR,
        [RJ_OPEN_CREATE] = O_RDWR | O_CREAT | O_TRUNC,
    };
    struct linux_disk *self = linux_disk_of(disk);
    int file = openat(self->directory, name, flags[mode] | O_CLOEXEC, 0600);
    if (file < 0) {
        return rj_linux_failure(errno, "open", self->directory, name);
    }
    enum rj_err err = go_direct(self, file);
    if (err == RJ_OK && mode != RJ_OPEN_READ) {
        err = lock_for_writing(file, mode);
    }
    if (err != RJ_OK) {
        (void)close(file);
        return err;
    }
    *out = file;
    return RJ_OK;
}

static void close_file(struct rj_disk *disk, int file)
{
    (void)disk;
    (void)close(file);
}

static enum rj_err transfer(const struct rj_disk_io *io)
{
    RJ_ASSERT(rj_disk_is_aligned(io->at, io->data, io->bytes));
    enum rj_err err = RJ_ERR_WAIT;
    for (size_t moved = 0; err == RJ_ERR_WAIT;) {
        uint8_t *data = (uint8_t *)io->data + moved;
        off_t at = (off_t)(io->at + moved);
        ssize_t result = io->write ? pwrite(io->file, data, io->bytes - moved, at)
                                   : pread(io->file, data, io->bytes - moved, at);
        err = rj_linux_transfer_advance(io, result < 0 ? -errno : result, &moved);
    }
    return err;
}

static enum rj_err read_file(struct rj_disk *disk, int file, uint64_t at, void *data, size_t bytes)
{
    (void)disk;
    return transfer(&(struct rj_disk_io){.file = file, .at = at, .data = data, .bytes = bytes});
}

static enum rj_err write_file(struct rj_disk *disk, int file, uint64_t at, const void *data,
                              size_t bytes)
{
    (void)disk;
    return transfer(&(struct rj_disk_io){
        .write = true, .file = file, .at = at, .data = (void *)data, .bytes = bytes});
}

static enum rj_err sync_file(struct rj_disk *disk, int file)
{
    (void)disk;
    return outcome(fdatasync(file), "sync", file, NULL);
}

static enum rj_err size_file(struct rj_disk *disk, int file, struct rj_file_size *out)
{
    (void)disk;
    struct stat status = {0};
    enum rj_err err = outcome(fstat(file, &status), "measure", file, NULL);
    out->bytes = (uint64_t)status.st_size;
    out->allocated_bytes = (uint64_t)status.st_blocks * S_BLKSIZE;
    return err;
}

static enum rj_err allocate_file(struct rj_disk *disk, int file, uint64_t bytes)
{
    int result = bytes == 0 ? 0 : (int)TEMP_FAILURE_RETRY(fallocate(file, 0, 0, (off_t)bytes));
    if (result == 0 || errno != EOPNOTSUPP) {
        return outcome(result, "allocate", file, NULL);
    }
    /* This file system cannot set space aside, so the file only gets its length. */
    struct rj_file_size size;
    enum rj_err err = size_file(disk, file, &size);
    if (err != RJ_OK || size.bytes >= bytes) {
        return err;
    }
    return outcome(ftruncate(file, (off_t)bytes), "extend", file, NULL);
}

static enum rj_err punch_file(struct rj_disk *disk, int file, uint64_t at, uint64_t bytes)
{
    (void)disk;
    if (bytes == 0) {
        return RJ_OK;
    }
    int result = (int)TEMP_FAILURE_RETRY(
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)at, (off_t)bytes));
    if (result < 0 && errno == EOPNOTSUPP) {
        return RJ_ERR_UNSUPPORTED;
    }
    return outcome(result, "punch a hole in", file, NULL);
}

static enum rj_err rename_file(struct rj_disk *disk, const char *from, const char *to)
{
    int directory = linux_disk_of(disk)->directory;
    return outcome(renameat(directory, from, directory, to), "rename", directory, from);
}

static enum rj_err remove_file(struct rj_disk *disk, const char *name)
{
    int directory = linux_disk_of(disk)->directory;
    return outcome(unlinkat(directory, name, 0), "remove", directory, name);
}

static enum rj_err sync_directory(struct rj_disk *disk)
{
    int directory = linux_disk_of(disk)->directory;
    return outcome(fsync(directory), "sync", directory, NULL);
}

/* Leaves out what cannot be the store's, such as lost+found. */
static int is_store_file(const struct dirent *entry)
{
    return entry->d_type != DT_DIR && entry->d_name[0] != '.' &&
           strlen(entry->d_name) < RJ_FILE_NAME_BYTES;
}

/* The names are read first, so the visitor may change the directory. */
static enum rj_err list_files(struct rj_disk *disk, rj_name_visitor *visit, void *context)
{
    int directory = linux_disk_of(disk)->directory;
    struct dirent **entries = NULL;
    int count = scandirat(directory, ".", &entries, is_store_file, NULL);
    if (count < 0) {
        return rj_linux_failure(errno, "list", directory, NULL);
    }
    for (int i = 0; i < count; i++) {
        visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return RJ_OK;
}

static enum rj_err free_bytes(struct rj_disk *disk, uint64_t *out)
{
    int directory = linux_disk_of(disk)->directory;
    struct statvfs status = {0};
    enum rj_err err = outcome(fstatvfs(directory, &status), "measure", directory, NULL);
    /* A file system that states no size, such as ramfs, is not full. */
    *out = status.f_blocks == 0 ? INT64_MAX : (uint64_t)status.f_bavail * status.f_frsize;
    return err;
}

/* A new directory only survives a power cut once its parent is synced. */
static void sync_parent(const char *path)
{
    char parent_path[PATH_MAX + sizeof "/.."];
    (void)snprintf(parent_path, sizeof parent_path, "%s/..", path);
    int parent = open(parent_path, DIRECTORY_FLAGS);
    if (parent >= 0) {
        (void)fsync(parent);
        (void)close(parent);
    }
}

/* Opens `path`, first making whatever part of it is missing. -1 and errno on failure. */
static int open_directory(const char *path)
{
    int directory = open(path, DIRECTORY_FLAGS);
    if (directory >= 0 || errno != ENOENT) {
        return directory;
    }
    char prefix[PATH_MAX];
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        (void)snprintf(prefix, sizeof prefix, "%.*s", (int)(end - path), path);
        if (mkdir(prefix, 0700) == 0) {
            sync_parent(prefix);
        } else if (errno != EEXIST) {
            return -1;
        }
    }
    return open(path, DIRECTORY_FLAGS);
}

static enum rj_err explain_failure(const char *path, int error)
{
    if (error == EWOULDBLOCK) {
        rj_report(RJ_ERROR,
                  "the data directory \"%s\" is in use by another process; stop that one, or set "
                  "store.dir to another directory",
                  path);
        return RJ_ERR_LOCKED;
    }
    rj_report(RJ_ERROR,
              "cannot use the data directory \"%s\": %s; set store.dir to a directory that this "
              "user can write",
              path, strerror(error));
    return error == EACCES || error == EPERM || error == EROFS ? RJ_ERR_DENIED : RJ_ERR_IO;
}

static struct linux_disk *new_disk(void)
{
    static const struct rj_disk operations = {
        .open = open_file,
        .close = close_file,
        .read = read_file,
        .write = write_file,
        .sync = sync_file,
        .size = size_file,
        .allocate = allocate_file,
        .punch = punch_file,
        .rename = rename_file,
        .remove = remove_file,
        .sync_directory = sync_directory,
        .list = list_files,
        .free_bytes = free_bytes,
    };
    struct linux_disk *self = calloc(1, sizeof *self);
    if (self != NULL) {
        self->disk = operations;
    }
    return self;
}

int rj_linux_disk_inspect(const char *path, struct rj_disk **out)
{
    struct linux_disk *self = new_disk();
    if (self == NULL) {
        return ENOMEM;
    }
    self->directory = open(path, DIRECTORY_FLAGS);
    if (self->directory < 0 ||
        lock_within(self->directory, LOCK_SH, DIRECTORY_PATIENCE_NS / 4) < 0) {
        int error = errno;
        rj_linux_disk_destroy(&self->disk);
        return error;
    }
    *out = &self->disk;
    return 0;
}

enum rj_err rj_linux_disk_create(const char *path, struct rj_disk **out)
{
    struct linux_disk *self = new_disk();
    if (self == NULL) {
        return explain_failure(path, ENOMEM);
    }
    self->directory = open_directory(path);
    if (self->directory < 0 || faccessat(self->directory, ".", W_OK, AT_EACCESS) < 0 ||
        lock_within(self->directory, LOCK_EX, DIRECTORY_PATIENCE_NS) < 0) {
        enum rj_err err = explain_failure(path, errno);
        rj_linux_disk_destroy(&self->disk);
        return err;
    }
    *out = &self->disk;
    return RJ_OK;
}

void rj_linux_disk_destroy(struct rj_disk *disk)
{
    if (disk == NULL) {
        return;
    }
    struct linux_disk *self = linux_disk_of(disk);
    if (self->directory >= 0) {
        (void)close(self->directory);
    }
    free(self);
}
