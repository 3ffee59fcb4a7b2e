/* Cuts what a connection reads into frames, in a buffer that grows only as bytes arrive.
 * Thread: one owner. */
#pragma once
#include "codec/rocketmq/command.h"

/* Starts zeroed. */
struct rj_frames {
    uint8_t *data;
    size_t capacity;
    size_t start;
    size_t end;
};

/* Leaves it empty, and ready for another connection. */
void rj_frames_fini(struct rj_frames *frames);

/* Where to read to, or NULL without memory. Frames that were taken before are no longer valid. */
uint8_t *rj_frames_room(struct rj_frames *frames, size_t *bytes);

static inline void rj_frames_fill(struct rj_frames *frames, size_t bytes)
{
    frames->end += bytes;
}

/* Copies bytes that were read elsewhere, with the same effect. False without memory. */
RJ_MUST_USE bool rj_frames_put(struct rj_frames *frames, struct rj_slice bytes);

/* For an owner that passes the bytes on uncut. */
static inline struct rj_slice rj_frames_take_all(struct rj_frames *frames)
{
    struct rj_slice all = rj_slice_after(rj_slice_of(frames->data, frames->end), frames->start);
    frames->start = frames->end;
    return all;
}

/* Takes the next frame. RJ_ERR_WAIT until one is whole; any other error is the end of the stream.
 */
RJ_MUST_USE enum rj_err rj_frames_next(struct rj_frames *frames, struct rj_command *out);
