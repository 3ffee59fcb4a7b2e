/* An outgoing TCP connection on the kernel's stack, whose waits a doorbell can cut short.
 * Thread: the bell's owner. */
#pragma once
#include "codec/client/request.h"
#include "codec/client/tls.h"
#include "control/config/config.h"
#include "control/config/endpoints.h"
#include "store/os/doorbell.h"

/* How the broker presents itself to name servers and to other brokers. */
struct rj_line_terms {
    struct rj_credentials credentials;
    char authority[PATH_MAX]; /* Empty for no TLS. */
    char certificate[PATH_MAX];
    char key[PATH_MAX];
};

/* A failure is reported. */
RJ_MUST_USE enum rj_err rj_line_terms_load(struct rj_line_terms *terms,
                                           const struct rj_config *config);

static inline struct rj_voice rj_line_voice(const struct rj_line_terms *terms)
{
    return (struct rj_voice){.credentials =
                                 terms->credentials.name[0] != '\0' ? &terms->credentials : NULL};
}

struct rj_line {
    int fd;
    struct rj_doorbell *bell;
    struct rj_address local;
    const char *problem; /* After a failure: why, valid until the line is closed. */
    uint8_t received[4096];

    struct rj_trust *trust; /* These are for TLS. */
    struct rj_cipher *cipher;
    struct rj_builder sealed;
    struct rj_frames plain;
    char trust_problem[RJ_TLS_PROBLEM_BYTES];
};

/* Resolves the host and tries each of its addresses for `patience_ns`. It gives up when the bell
 * rings and `*stop_ns` is no longer RJ_NEVER. After a failure there is nothing to close. */
RJ_MUST_USE enum rj_err rj_line_open(struct rj_line *line, const struct rj_endpoint *to,
                                     struct rj_doorbell *bell, uint64_t patience_ns,
                                     const _Atomic uint64_t *stop_ns);
/* Makes an open line speak TLS, if the terms ask for that. It reads the files each time, so a
 * renewal needs no restart. */
RJ_MUST_USE enum rj_err rj_line_secure(struct rj_line *line, const struct rj_line_terms *terms,
                                       const char *host);
void rj_line_close(struct rj_line *line);

/* Waits until it can send or receive, the bell rings or the deadline comes, and moves what it can.
 * `*received` is valid until the next call. */
RJ_MUST_USE enum rj_err rj_line_exchange(struct rj_line *line, struct rj_slice output,
                                         uint64_t deadline_ns, size_t *sent,
                                         struct rj_slice *received);
