/* One end of the byte stream between a leader and a follower. Neither call blocks, and moving no
 * bytes is no failure. After an error the stream is over. Thread: that end's. */
#pragma once
#include "codec/base/error.h"
#include "codec/base/slice.h"

struct rj_pipe {
    /* Sends the start of `head` followed by `body`. What is left comes first in the next call,
     * though perhaps from other memory. */
    enum rj_err (*send)(struct rj_pipe *pipe, struct rj_slice head, struct rj_slice body,
                        size_t *sent);
    enum rj_err (*receive)(struct rj_pipe *pipe, uint8_t *to, size_t bytes, size_t *received);
};
