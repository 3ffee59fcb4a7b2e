/* Small files that are read and written in one piece. Thread: any that may block. */
#pragma once
#include "store/os/disk.h"

/* Makes the file `name` hold `image` and syncs it, but not its name. A failure leaves no file. */
RJ_MUST_USE enum rj_err rj_whole_write(struct rj_disk *disk, const char *name, const uint8_t *image,
                                       size_t bytes);

/* On success the caller passes both results to rj_region_unmap. */
RJ_MUST_USE enum rj_err rj_whole_read(struct rj_disk *disk, const char *name, uint8_t **image,
                                      size_t *bytes);
