/* Reads a small file that holds a secret, unless others could too. */
#pragma once
#include "codec/base/slice.h"

struct rj_private_file {
    size_t len;
    uint8_t text[16 * RJ_KIB];
};

/* Returns the problem, as a clause, or NULL. Either way the caller ends with rj_private_file_fini.
 */
const char *rj_private_file_read(struct rj_private_file *file, const char *path);
/* The text of a file that holds nothing else, without what editors and shells put around it. */
struct rj_slice rj_private_file_secret(const struct rj_private_file *file);
/* Wipes the memory. */
void rj_private_file_fini(struct rj_private_file *file);
