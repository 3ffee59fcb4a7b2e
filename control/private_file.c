#include "control/private_file.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codec/base/trim.h"

/* Its group may read it, as when root owns it and the broker's user is in the group. */
static const char *read_whole(struct rj_private_file *file, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        return "it is not a regular file";
    }
    if ((status.st_mode & (S_IWGRP | S_IROTH | S_IWOTH)) != 0) {
        return "it holds a secret, and others can read or change it; run chmod 600 on it";
    }
    ssize_t bytes = read(fd, file->text, sizeof file->text);
    if (bytes < 0) {
        return strerrordesc_np(errno);
    }
    file->len = (size_t)bytes;
    return file->len == sizeof file->text ? "it takes 16 KiB or more" : NULL;
}

const char *rj_private_file_read(struct rj_private_file *file, const char *path)
{
    file->len = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        return strerrordesc_np(errno);
    }
    const char *problem = read_whole(file, fd);
    (void)close(fd);
    return problem;
}

struct rj_slice rj_private_file_secret(const struct rj_private_file *file)
{
    return rj_text_trim(rj_text_unmark(rj_slice_of(file->text, file->len)));
}

void rj_private_file_fini(struct rj_private_file *file)
{
    OPENSSL_cleanse(file, sizeof *file);
}
