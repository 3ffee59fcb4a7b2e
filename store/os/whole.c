#include "store/os/whole.h"

#include "store/os/region.h"

enum rj_err rj_whole_write(struct rj_disk *disk, const char *name, const uint8_t *image,
                           size_t bytes)
{
    int file = -1;
    enum rj_err err = disk->open(disk, name, RJ_OPEN_CREATE, &file);
    if (err != RJ_OK) {
        return err;
    }
    if ((err = disk->write(disk, file, 0, image, bytes)) == RJ_OK) {
        err = disk->sync(disk, file);
    }
    disk->close(disk, file);
    if (err != RJ_OK) {
        (void)disk->remove(disk, name);
    }
    return err;
}

enum rj_err rj_whole_read(struct rj_disk *disk, const char *name, uint8_t **image, size_t *bytes)
{
    int file = -1;
    enum rj_err err = disk->open(disk, name, RJ_OPEN_READ, &file);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_file_size size = {0};
    if ((err = disk->size(disk, file, &size)) == RJ_OK) {
        *bytes = rj_align_up(rj_max(size.bytes, 1), RJ_BLOCK_BYTES);
        *image = rj_region_map(*bytes, false);
        err = *image != NULL ? disk->read(disk, file, 0, *image, *bytes) : RJ_ERR_NO_MEMORY;
        if (err != RJ_OK) {
            rj_region_unmap(*image, *bytes);
        }
    }
    disk->close(disk, file);
    return err;
}
