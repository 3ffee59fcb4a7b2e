/* Clears up after a test on the real file system. */
#pragma once
#include <ftw.h>
#include <stdio.h>

static inline int rj_test_remove_entry(const char *path, const struct stat *status, int kind,
                                       struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

/* With all that it holds. Returns 0 on success. */
static inline int rj_test_remove_folder(const char *path)
{
    return nftw(path, rj_test_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
