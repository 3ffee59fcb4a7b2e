#include "tools/cli/send/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "codec/base/trim.h"

#define READ_BYTES (256 * RJ_KIB)

static struct rj_slice tidy_line(struct rj_slice line, bool first)
{
    line.len -= line.len > 0 && line.data[line.len - 1] == '\r';
    return first ? rj_text_unmark(line) : line;
}

enum rj_piece rj_input_take(struct rj_input *input, struct rj_slice *piece)
{
    struct rj_slice all = rj_builder_slice(&input->buffer);
    const uint8_t *mark =
        input->cut == RJ_CUT_NOWHERE || all.data == NULL
            ? NULL
            : memchr(all.data + input->searched, input->cut == RJ_CUT_LINES ? '\n' : '\0',
                     all.len - input->searched);
    size_t end = mark != NULL ? (size_t)(mark - all.data) : all.len;
    input->overlong |= end - input->start > RJ_INPUT_MAX_BYTES;
    input->searched = end + (mark != NULL);
    if (input->overlong && input->cut == RJ_CUT_NOWHERE) {
        input->ended = true; /* It may be endless. */
    }
    if (mark == NULL && !input->ended) {
        input->start = input->overlong ? end : input->start;
        return RJ_PIECE_NEEDS_MORE;
    }
    bool is_empty_file = input->cut == RJ_CUT_NOWHERE && input->number == 0;
    if (mark == NULL && end == input->start && !input->overlong && !is_empty_file) {
        return RJ_PIECE_END;
    }
    *piece = rj_slice_after(rj_slice_of(all.data, end), input->start);
    input->start = input->searched;
    input->number++;
    if (input->cut == RJ_CUT_LINES) {
        *piece = tidy_line(*piece, input->number == 1);
    }
    bool overlong = input->overlong;
    input->overlong = false;
    return overlong ? RJ_PIECE_TOO_LONG : RJ_PIECE_TAKEN;
}

int rj_input_fill(struct rj_input *input, int timeout_ms)
{
    if (poll(&(struct pollfd){.fd = input->file, .events = POLLIN}, 1, timeout_ms) <= 0) {
        return EAGAIN;
    }
    struct rj_builder *buffer = &input->buffer;
    buffer->grows = true;
    if (input->start > 0) {
        memmove(buffer->data, buffer->data + input->start, buffer->len - input->start);
        buffer->len -= input->start;
        input->searched -= input->start;
        input->start = 0;
    }
    uint8_t *room = rj_builder_extend(buffer, READ_BYTES);
    if (room == NULL) {
        return ENOMEM;
    }
    ssize_t got = read(input->file, room, READ_BYTES);
    size_t kept = got > 0 ? (size_t)got : 0;
    buffer->len -= READ_BYTES - kept;
    input->read_bytes += kept;
    input->ended = got == 0;
    return got >= 0 ? 0 : errno == EINTR ? EAGAIN : errno;
}

void rj_input_fini(struct rj_input *input)
{
    rj_builder_fini(&input->buffer);
}
