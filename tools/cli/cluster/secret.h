/* Gets a secret from a file, the environment or a prompt. */
#pragma once
#include "tools/cli/output/outcome.h"

struct rj_secret_source {
    const char *file;     /* May be NULL. "-" is standard input. */
    const char *option;   /* The name of the option that gives the file. */
    const char *variable; /* Counts if there is no file. */
    const char *account;
    bool prompts; /* With neither, it may ask on the terminal. */
    bool is_new;  /* It then asks twice. */
};

/* Prints a failure. `*secret` is scratch memory. */
enum rj_exit rj_secret_get(const struct rj_secret_source *source, const char **secret);
/* Reads a file of `accessKey:` and `secretKey:`, likewise. */
enum rj_exit rj_secret_load_credentials(const char *path, const char **account,
                                        const char **secret);
