/* Finds where a STOMP frame ends, without decoding it. */
#pragma once
#include "codec/base/error.h"
#include "codec/base/slice.h"

struct rj_stomp_extent {
    size_t head_bytes; /* Up to the body; 0 while that has not begun. */
    size_t bytes;      /* With the final NUL; 0 while that is unknown. */
};

/* `stream` starts with a frame's command. RJ_ERR_TRUNCATED leaves in `out` what is known so far.
 * RJ_ERR_MALFORMED: `content-length` is not a number, or no NUL follows that many bytes. */
RJ_MUST_USE enum rj_err rj_stomp_measure(struct rj_slice stream, struct rj_stomp_extent *out);

/* How many line ends, which are heart-beats or padding, precede the next frame. */
static inline size_t rj_stomp_gap_bytes(struct rj_slice stream)
{
    size_t bytes = 0;
    while (bytes < stream.len && (stream.data[bytes] == '\n' || stream.data[bytes] == '\r')) {
        bytes++;
    }
    return bytes;
}
