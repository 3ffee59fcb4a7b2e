#include "codec/client/frames.h"

#include <stdlib.h>

#define MIN_BYTES (4 * RJ_KIB)
/* Large enough to make system calls cheap, and small enough to stay in a core's own cache. */
#define FULL_BYTES (256 * RJ_KIB)

void rj_frames_fini(struct rj_frames *frames)
{
    free(frames->data);
    *frames = (struct rj_frames){0};
}

/* Moves a partial frame to the front. The buffer doubles when a read filled it, up to a limit that
 * only a single long frame can pass. */
uint8_t *rj_frames_room(struct rj_frames *frames, size_t *bytes)
{
    bool grow =
        frames->end == frames->capacity && (frames->capacity < FULL_BYTES || frames->start == 0);
    if (frames->start != 0) {
        frames->end -= frames->start;
        memmove(frames->data, frames->data + frames->start, frames->end);
        frames->start = 0;
    }
    if (grow) {
        size_t capacity = rj_max(2 * frames->capacity, MIN_BYTES);
        uint8_t *larger = realloc(frames->data, capacity);
        if (larger == NULL) {
            return NULL;
        }
        frames->data = larger;
        frames->capacity = capacity;
    }
    *bytes = frames->capacity - frames->end;
    return frames->data + frames->end;
}

bool rj_frames_put(struct rj_frames *frames, struct rj_slice bytes)
{
    while (bytes.len > 0) {
        size_t room = 0;
        uint8_t *to = rj_frames_room(frames, &room);
        if (to == NULL) {
            return false;
        }
        size_t part = rj_min(room, bytes.len);
        memcpy(to, bytes.data, part);
        rj_frames_fill(frames, part);
        bytes = rj_slice_after(bytes, part);
    }
    return true;
}

enum rj_err rj_frames_next(struct rj_frames *frames, struct rj_command *out)
{
    struct rj_slice unread = rj_slice_after(rj_slice_of(frames->data, frames->end), frames->start);
    size_t bytes = 0;
    enum rj_err err = rj_frame_bytes(unread, &bytes);
    if (err == RJ_ERR_TRUNCATED || (err == RJ_OK && bytes > unread.len)) {
        return RJ_ERR_WAIT;
    }
    if (err == RJ_OK &&
        (err = rj_command_decode(frames->data + frames->start, bytes, out)) == RJ_OK) {
        frames->start += bytes;
    }
    return err;
}
