/* The test disk's side of the blocking disk interface. */
#include "tests/support/test_disk_state.h"
#include "tests/support/test_memory.h"

static struct rj_test_disk *lock(struct rj_disk *interface)
{
    struct rj_test_disk *disk = RJ_CONTAINER_OF(interface, struct rj_test_disk, interface);
    pthread_mutex_lock(&disk->lock);
    return disk;
}

static bool toss(struct rj_test_disk *disk)
{
    return rj_random_below(&disk->random, 2);
}

/* Counts an operation, which may take effect only on RJ_OK. */
static enum rj_err begin(struct rj_test_disk *disk, enum rj_test_disk_call call)
{
    if (!disk->off && ++disk->operations == disk->cut_at_operation && toss(disk)) {
        disk->cut(disk);
    }
    if (disk->off) {
        return RJ_ERR_IO;
    }
    if (disk->failures[call].count > 0) {
        disk->failures[call].count--;
        disk->failed_calls++;
        return disk->failures[call].err;
    }
    return RJ_OK;
}

static enum rj_err end(struct rj_test_disk *disk, enum rj_err err)
{
    if (!disk->off && disk->operations == disk->cut_at_operation) {
        disk->cut(disk);
    }
    return disk->off ? RJ_ERR_IO : err;
}

static enum rj_err end_and_unlock(struct rj_test_disk *disk, enum rj_err err)
{
    err = end(disk, err);
    pthread_mutex_unlock(&disk->lock);
    return err;
}

static struct rj_inode *inode_of(struct rj_test_disk *disk, int file, bool to_write)
{
    RJ_ASSERT(file >= 0 && (size_t)file < disk->file_count && disk->files[file].inode != NULL);
    RJ_ASSERT(disk->files[file].writable || !to_write);
    return disk->files[file].inode;
}

static uint64_t room(struct rj_test_disk *disk)
{
    uint64_t used_bytes = rj_names_allocated_bytes(&disk->names);
    return disk->capacity_bytes - rj_min(used_bytes, disk->capacity_bytes);
}

static enum rj_err check_room(struct rj_test_disk *disk, const struct rj_image *image, uint64_t at,
                              uint64_t bytes)
{
    uint64_t needed = rj_image_hole_bytes(image, at, bytes);
    return needed == 0 || needed <= room(disk) ? RJ_OK : RJ_ERR_DISK_FULL;
}

static int add_open_file(struct rj_test_disk *disk, struct rj_inode *inode, bool writable)
{
    size_t file = 0;
    while (file < disk->file_count && disk->files[file].inode != NULL) {
        file++;
    }
    if (file == disk->file_count) {
        disk->files = rj_test_resize(disk->files, ++disk->file_count * sizeof *disk->files);
    }
    disk->files[file] = (struct rj_open_file){inode, writable};
    inode->holders++;
    return (int)file;
}

static enum rj_err open_file(struct rj_disk *interface, const char *name, enum rj_open_mode mode,
                             int *file)
{
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_OTHER);
    struct rj_inode *inode = rj_names_find(&disk->names, name);
    if (err != RJ_OK || (inode == NULL && mode != RJ_OPEN_CREATE)) {
        return end_and_unlock(disk, err != RJ_OK ? err : RJ_ERR_NOT_FOUND);
    }
    if (inode == NULL) {
        inode = rj_names_add(&disk->names);
        rj_names_set(&disk->names, inode, name, toss(disk));
    }
    if (mode == RJ_OPEN_RECOVER || mode == RJ_OPEN_CREATE) {
        rj_test_disk_land_strays(disk, inode);
    }
    if (mode == RJ_OPEN_CREATE) {
        rj_image_shorten(&inode->image, &disk->random, 0);
    }
    if (end(disk, RJ_OK) == RJ_OK) {
        *file = add_open_file(disk, inode, mode != RJ_OPEN_READ);
    }
    return end_and_unlock(disk, RJ_OK);
}

static void close_file(struct rj_disk *interface, int file)
{
    struct rj_test_disk *disk = lock(interface);
    for (size_t i = 0; i < disk->queued_count && !disk->off; i++) {
        RJ_ASSERT(disk->queued[i]->file != file);
    }
    inode_of(disk, file, false)->holders--;
    disk->files[file].inode = NULL;
    pthread_mutex_unlock(&disk->lock);
}

struct rj_inode *rj_test_disk_target(struct rj_test_disk *disk, const struct rj_disk_io *io)
{
    RJ_ASSERT(rj_disk_is_aligned(io->at, io->data, io->bytes));
    return inode_of(disk, io->file, io->write);
}

enum rj_err rj_test_disk_transfer(struct rj_test_disk *disk, const struct rj_disk_io *io,
                                  enum rj_landing landing)
{
    enum rj_err err = begin(disk, io->write ? RJ_TEST_DISK_WRITE : RJ_TEST_DISK_READ);
    if (disk->off) {
        return err;
    }
    struct rj_image *image = &rj_test_disk_target(disk, io)->image;
    if (!io->write) {
        if (err == RJ_OK) {
            rj_image_read(image, io->at, io->data, io->bytes);
        }
        return end(disk, err);
    }
    if (check_room(disk, image, io->at, io->bytes) != RJ_OK) {
        return end(disk, RJ_ERR_DISK_FULL);
    }
    if (disk->operations == disk->cut_at_operation) {
        landing = RJ_LAND_UNSYNCED;
    }
    rj_image_write(image, &disk->random, err == RJ_OK ? landing : RJ_LAND_IN_PART, io->at, io->data,
                   io->bytes);
    return end(disk, err);
}

static enum rj_err transfer_now(struct rj_disk *interface, struct rj_disk_io io)
{
    struct rj_test_disk *disk = lock(interface);
    return end_and_unlock(disk, rj_test_disk_transfer(disk, &io, RJ_LAND_UNSYNCED));
}

static enum rj_err read_file(struct rj_disk *interface, int file, uint64_t at, void *data,
                             size_t bytes)
{
    return transfer_now(interface,
                        (struct rj_disk_io){.file = file, .at = at, .data = data, .bytes = bytes});
}

static enum rj_err write_file(struct rj_disk *interface, int file, uint64_t at, const void *data,
                              size_t bytes)
{
    struct rj_disk_io io = {
        .write = true, .file = file, .at = at, .data = (void *)data, .bytes = bytes};
    return transfer_now(interface, io);
}

static enum rj_err sync_file(struct rj_disk *interface, int file)
{
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_SYNC);
    if (err == RJ_OK) {
        rj_image_sync(&inode_of(disk, file, false)->image);
    }
    return end_and_unlock(disk, err);
}

static enum rj_err size_file(struct rj_disk *interface, int file, struct rj_file_size *out)
{
    struct rj_test_disk *disk = lock(interface);
    const struct rj_image *image = &inode_of(disk, file, false)->image;
    *out = (struct rj_file_size){image->bytes, image->allocated_bytes};
    return end_and_unlock(disk, begin(disk, RJ_TEST_DISK_OTHER));
}

static enum rj_err allocate_file(struct rj_disk *interface, int file, uint64_t bytes)
{
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_OTHER);
    struct rj_image *image = &inode_of(disk, file, true)->image;
    if (err == RJ_OK) {
        err = check_room(disk, image, 0, bytes);
    }
    if (err == RJ_OK) {
        rj_image_allocate(image, &disk->random, bytes);
    }
    return end_and_unlock(disk, err);
}

static enum rj_err punch_file(struct rj_disk *interface, int file, uint64_t at, uint64_t bytes)
{
    RJ_ASSERT(rj_disk_is_aligned(at, NULL, bytes));
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_PUNCH);
    if (err == RJ_OK) {
        disk->punches++;
        rj_image_punch(&inode_of(disk, file, true)->image, &disk->random, at, bytes);
    }
    return end_and_unlock(disk, err);
}

static enum rj_err rename_file(struct rj_disk *interface, const char *from, const char *to)
{
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_OTHER);
    struct rj_inode *inode = rj_names_find(&disk->names, from);
    if (err == RJ_OK && inode == NULL) {
        err = RJ_ERR_NOT_FOUND;
    }
    if (err == RJ_OK) {
        rj_names_set(&disk->names, inode, to, toss(disk));
    }
    return end_and_unlock(disk, err);
}

static enum rj_err remove_file(struct rj_disk *interface, const char *name)
{
    return rename_file(interface, name, "");
}

static enum rj_err sync_directory(struct rj_disk *interface)
{
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_SYNC);
    if (err == RJ_OK) {
        rj_names_sync(&disk->names);
    }
    return end_and_unlock(disk, err);
}

/* Like the real disk, it takes the names first and promises no order. */
static enum rj_err list_files(struct rj_disk *interface, rj_name_visitor *visit, void *context)
{
    struct rj_test_disk *disk = lock(interface);
    enum rj_err err = begin(disk, RJ_TEST_DISK_OTHER);
    char(*names)[RJ_FILE_NAME_BYTES] = NULL;
    size_t count = 0;
    struct rj_inode *inode;
    LIST_FOREACH (inode, &disk->names, link) {
        if (inode->name[0] != '\0') {
            names = rj_test_resize(names, ++count * sizeof *names);
            size_t place = rj_random_below(&disk->random, count);
            memmove(names[count - 1], names[place], sizeof *names);
            memcpy(names[place], inode->name, sizeof *names);
        }
    }
    err = end_and_unlock(disk, err);
    for (size_t i = 0; i < count && err == RJ_OK; i++) {
        visit(context, names[i]);
    }
    free(names);
    return err;
}

static enum rj_err free_bytes(struct rj_disk *interface, uint64_t *out)
{
    struct rj_test_disk *disk = lock(interface);
    *out = room(disk);
    return end_and_unlock(disk, begin(disk, RJ_TEST_DISK_OTHER));
}

const struct rj_disk rj_test_disk_calls = {
    .open = open_file,
    .close = close_file,
    .list = list_files,
    .rename = rename_file,
    .remove = remove_file,
    .read = read_file,
    .write = write_file,
    .size = size_file,
    .allocate = allocate_file,
    .punch = punch_file,
    .sync = sync_file,
    .sync_directory = sync_directory,
    .free_bytes = free_bytes,
};
