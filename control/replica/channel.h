/* A TCP connection between two members that have each proved to know the group's secret. Beyond
 * loopback it is encrypted too. Thread: one for each channel. */
#pragma once
#include "control/plan/plan.h"
#include "store/replica/pipe.h"

#define RJ_CHANNEL_PROBLEM_BYTES 160

struct rj_channel_secret {
    uint8_t bytes[32];
};

/* The operator's part of the secret, from cluster.secret_file, or zeros. A failure is reported. */
RJ_MUST_USE enum rj_err rj_channel_secret_load(const struct rj_config *config,
                                               struct rj_channel_secret *out);
/* Joins that with the key in the charter. */
struct rj_channel_secret rj_channel_secret_mix(const struct rj_channel_secret *operators,
                                               const uint8_t key[RJ_GROUP_KEY_BYTES]);

struct rj_channel {
    struct rj_pipe pipe;
    int fd; /* Once a call of the pipe has moved nothing, poll this for the same direction. */
    struct rj_address remote;
    char problem[RJ_CHANNEL_PROBLEM_BYTES]; /* After any failure. */
    struct ssl_st *tls;                     /* NULL on loopback. */
    enum rj_err failure;
    uint64_t worn_bytes;  /* Of the key in use. */
    size_t blocked_bytes; /* Of a write that is to be repeated, or 0. */
};

/* Gives a socket that does not block. A failure is reported. */
RJ_MUST_USE enum rj_err rj_channel_listen(const struct rj_address *bind, int *listener);

/* Each blocks for `patience_ns` at most, and after a failure leaves nothing to close. This one
 * takes over `fd`, which the listener has accepted. RJ_ERR_DENIED: the other has another secret. */
RJ_MUST_USE enum rj_err rj_channel_answer(struct rj_channel *channel, int fd,
                                          const struct rj_channel_secret *secret,
                                          uint64_t patience_ns);
/* RJ_ERR_NOT_FOUND means that the host refused the connection, so that nothing listens there. */
RJ_MUST_USE enum rj_err rj_channel_dial(struct rj_channel *channel, const struct rj_address *to,
                                        const struct rj_channel_secret *secret,
                                        uint64_t patience_ns);
void rj_channel_close(struct rj_channel *channel);
