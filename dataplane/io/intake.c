/* Cuts a connection's input into frames, and sends each to a dispatcher as a request. */
#include "dataplane/io/internal.h"
#include "store/os/report.h"

enum {
    BURST = 252,       /* With its inputs, about what a dispatcher takes in a turn. */
    VISIT_FRAMES = 63, /* Then the next connection has its turn. */
};

/* A frame up to this size is assembled whatever the budget, so that large ones cannot stall it. */
#define SMALL_FRAME_BYTES (64 * RJ_KIB)
#define SCARCE_SMALL_FRAME_BYTES (4 * RJ_KIB)

void rj_intake_add(struct rj_connection *conn, struct rj_input *input)
{
    input->next = NULL;
    *(conn->first_input != NULL ? &conn->last_input->next : &conn->first_input) = input;
    conn->last_input = input;
    conn->input_bytes += input->bytes;
}

static void drop_first_input(struct rj_connection *conn)
{
    struct rj_input *input = conn->first_input;
    conn->first_input = input->next;
    conn->consumed = 0;
    conn->input_bytes -= input->bytes;
    rj_input_release(input);
}

static void set_turn(struct rj_connection *conn, uint32_t bytes)
{
    conn->io->turn_bytes = conn->io->turn_bytes - conn->turn_bytes + bytes;
    conn->turn_bytes = bytes;
}

static struct rj_block *end_assembly(struct rj_connection *conn)
{
    struct rj_block *block = conn->assembly;
    conn->assembly = NULL;
    set_turn(conn, 0);
    return block;
}

static void end_hunger(struct rj_connection *conn)
{
    conn->hungry = false;
    TAILQ_REMOVE(&conn->io->hungry, conn, hungry_line);
}

void rj_intake_discard(struct rj_connection *conn)
{
    while (conn->first_input != NULL) {
        drop_first_input(conn);
    }
    rj_block_release(end_assembly(conn));
    if (conn->hungry) {
        end_hunger(conn);
    }
}

/* A private input lies at the start of a block, followed by its bytes. */
static void recycle_private(struct rj_input *input)
{
    rj_block_release(RJ_CONTAINER_OF(input, struct rj_block, data));
}

void rj_intake_unshare(struct rj_connection *conn)
{
    for (struct rj_input **link = &conn->first_input; *link != NULL; link = &(*link)->next) {
        struct rj_input *shared = *link;
        if (shared->recycle == recycle_private) {
            continue;
        }
        uint32_t skipped = link == &conn->first_input ? conn->consumed : 0;
        uint32_t bytes = shared->bytes - skipped;
        struct rj_block *block = rj_pool_overdraw(conn->io->station.pool, sizeof *shared + bytes);
        if (block == NULL) {
            rj_connection_close(conn, RJ_CLOSE_NO_MEMORY);
            return;
        }
        struct rj_input *copy = (struct rj_input *)(void *)block->data;
        *copy = (struct rj_input){
            .data = memcpy(copy + 1, shared->data + skipped, bytes),
            .bytes = bytes,
            .holders = 1,
            .next = shared->next,
            .recycle = recycle_private,
        };
        *link = copy;
        conn->consumed -= skipped;
        conn->input_bytes -= skipped;
        conn->last_input = copy->next == NULL ? copy : conn->last_input;
        rj_input_release(shared);
    }
}

static struct rj_request *take_request(struct rj_io *io)
{
    if (RJ_UNLIKELY(io->free_count == 0)) {
        return &io->requests[io->used_count++];
    }
    if (io->free_count > 2) {
        /* The lines that a send writes. It was last used a disk write ago. */
        const char *soon = (const char *)io->free_requests[io->free_count - 3];
        for (size_t at = 0; at < offsetof(struct rj_request, command.fields[14]);
             at += RJ_CACHE_LINE_BYTES) {
            __builtin_prefetch(soon + at, 1);
        }
    }
    return io->free_requests[--io->free_count];
}

static void free_request(struct rj_io *io, struct rj_request *req)
{
    rj_request_clear(req);
    io->free_requests[io->free_count++] = req;
}

/* A waiting request counts once more for each KiB of its frame, so one limit bounds both. */
static uint32_t waiting_credit(const struct rj_request *req)
{
    return 1 + req->frame_bytes / RJ_KIB;
}

void rj_intake_retire(struct rj_request *req)
{
    struct rj_connection *conn = rj_connection_of(req);
    struct rj_io *io = conn->io;
    conn->in_flight--;
    rj_connection_touch(conn);
    if (RJ_UNLIKELY(req == &conn->farewell)) {
        return;
    }
    io->in_flight--;
    if (req->waits) {
        conn->waiting -= waiting_credit(req);
        io->waiting -= waiting_credit(req);
    } else {
        conn->frame_bytes -= req->frame_bytes;
        io->frame_bytes -= req->frame_bytes;
    }
    free_request(io, req);
}

static void close_for_frame(struct rj_connection *conn, enum rj_close_reason reason,
                            enum rj_err err)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_WARNING, "closing the connection from %s: %s (%s)",
              rj_address_format(&conn->peer.remote, text),
              reason == RJ_CLOSE_OVERSIZED ? "its frame is oversized" : "cannot decode its frame",
              rj_err_text(err));
    rj_connection_close(conn, reason);
}

/* Requests that wait get a share of the requests and none of the credit for frames, so that they
 * cannot keep others out. */
static bool admit_to_wait(struct rj_connection *conn, struct rj_request *req)
{
    struct rj_io *io = conn->io;
    uint32_t quarter = io->plant->settings.max_requests / 4;
    uint32_t credit = waiting_credit(req);
    if (credit > quarter && (req->row->flags & RJ_ROW_BULKY) != 0) {
        return true;
    }
    if (conn->waiting + credit > quarter || io->waiting + credit > 3 * quarter) {
        conn->peer.protocol->refuse(&io->station, req, RJ_ERR_FULL,
                                    "too many requests are waiting");
        return false;
    }
    req->waits = true;
    conn->waiting += credit;
    io->waiting += credit;
    return true;
}

static bool admit(struct rj_connection *conn, struct rj_request *req)
{
    struct rj_io *io = conn->io;
    conn->followed |= (req->row->flags & RJ_ROW_FOLLOWS) != 0;
    conn->in_flight++;
    io->in_flight++;
    bool admitted = rj_hooks_before(&io->plant->hooks, &io->station, req) &&
                    ((req->row->flags & RJ_ROW_WAITS) == 0 || admit_to_wait(conn, req));
    if (!req->waits) {
        conn->frame_bytes += req->frame_bytes;
        io->frame_bytes += req->frame_bytes;
    }
    return admitted;
}

/* Returns the bit of the dispatcher that got it, or 0. `block` holds the frame, or is NULL. */
static uint64_t take_frame(struct rj_connection *conn, uint8_t *frame, size_t bytes,
                           struct rj_block *block)
{
    struct rj_io *io = conn->io;
    struct rj_request *req = take_request(io);
    req->peer = &conn->peer;
    req->frame = frame;
    req->frame_bytes = (uint32_t)bytes;
    req->frame_copy = block;
    req->io = (uint8_t)io->station.number;
    req->failed = req->bulk = req->waits = req->closes = false;
    req->encode = NULL;

    int32_t opaque = 0;
    enum rj_err err = conn->peer.protocol->decode(req, &opaque);
    if (RJ_UNLIKELY(err != RJ_OK || req->row == NULL)) {
        if (err == RJ_OK) {
            rj_outlet_on_answer(req, opaque);
        } else {
            close_for_frame(conn, RJ_CLOSE_UNDECODABLE, err);
        }
        free_request(io, req);
        return 0;
    }
    bool admitted = admit(conn, req);
    req->step = admitted ? req->row->process : NULL;
    req->verdict = admitted && req->row->lane == RJ_LANE_SLOW ? RJ_SLOW : RJ_MOVE;
    req->owner = io->station.dispatcher_count > 1 ? (uint8_t)req->row->route(&io->station, req) : 0;
    if (conn->peer.protocol->schedule == NULL) {
        rj_io_dispatch(io, req);
    } else if (!rj_order_submit(conn, req)) {
        return 0;
    }
    return block == NULL ? UINT64_C(1) << req->owner : 0;
}

static struct rj_slice unread(const struct rj_connection *conn)
{
    return rj_slice_of(conn->first_input->data + conn->consumed,
                       conn->first_input->bytes - conn->consumed);
}

static bool is_large(const struct rj_connection *conn)
{
    return conn->assembly_bytes > (conn->io->scarce ? SCARCE_SMALL_FRAME_BYTES : SMALL_FRAME_BYTES);
}

/* One large frame, or a few of middling size, may pass the budget too. What fills the pool may be
 * the input of the very connections that wait for it. */
static bool take_assembly(struct rj_connection *conn)
{
    struct rj_io *io = conn->io;
    bool large = is_large(conn);
    uint64_t others_bytes = io->turn_bytes - conn->turn_bytes;
    bool assured = others_bytes == 0 ||
                   others_bytes + conn->assembly_bytes <= io->plant->settings.io_pool_bytes / 4;
    struct rj_block *block = large && !assured
                                 ? rj_pool_take(io->station.pool, conn->assembly_bytes)
                                 : rj_pool_overdraw(io->station.pool, conn->assembly_bytes);
    if (block == NULL) {
        return false;
    }
    struct rj_block *smaller = end_assembly(conn);
    struct rj_slice start = smaller != NULL ? rj_slice_of(smaller->data, smaller->end)
                                            : rj_slice_of(conn->hint, conn->hint_bytes);
    (void)rj_slice_copy(block->data, start);
    block->end = (uint32_t)start.len;
    rj_block_release(smaller);
    conn->assembly = block;
    set_turn(conn, large ? block->capacity : 0);
    conn->assembly_started_ns = io->station.now.mono_ns;
    conn->hint_bytes = 0;
    return true;
}

/* Then it may not make others wait for the turns that large frames take. */
static bool has_yet_to_log_in(const struct rj_connection *conn)
{
    return conn->io->plant->settings.access.required && conn->peer.protocol->identify == NULL &&
           atomic_load(&conn->peer.login) == RJ_NOBODY;
}

/* Otherwise the connection waits for rj_intake_feed. */
static bool find_block(struct rj_connection *conn, size_t bytes)
{
    conn->assembly_bytes = bytes;
    if (bytes > conn->io->plant->settings.io_pool_bytes / 4 * 3) {
        close_for_frame(conn, RJ_CLOSE_OVERSIZED, RJ_ERR_BUDGET);
        return false;
    }
    if (bytes > SMALL_FRAME_BYTES && has_yet_to_log_in(conn)) {
        close_for_frame(conn, RJ_CLOSE_OVERSIZED, RJ_ERR_DENIED);
        return false;
    }
    bool queues = is_large(conn) && conn->turn_bytes == 0 && !TAILQ_EMPTY(&conn->io->hungry);
    conn->hungry = queues || !take_assembly(conn);
    if (conn->hungry) {
        set_turn(conn, 0); /* Or two that grow could each wait for the other. */
        TAILQ_INSERT_TAIL(&conn->io->hungry, conn, hungry_line);
    }
    return !conn->hungry;
}

void rj_intake_feed(struct rj_io *io)
{
    for (struct rj_connection *conn;
         (conn = TAILQ_FIRST(&io->hungry)) != NULL && take_assembly(conn);) {
        end_hunger(conn);
        rj_connection_touch(conn);
    }
}

/* Learns the size of a frame that is not all in one input, and finds it a block. */
static bool begin_assembly(struct rj_connection *conn)
{
    enum rj_err err = RJ_OK;
    while ((err = conn->peer.protocol->measure(rj_slice_of(conn->hint, conn->hint_bytes),
                                               &conn->assembly_bytes)) == RJ_ERR_TRUNCATED) {
        if (unread(conn).len == 0) {
            return false;
        }
        conn->hint[conn->hint_bytes++] = conn->first_input->data[conn->consumed++];
    }
    if (err != RJ_OK) {
        close_for_frame(conn, err == RJ_ERR_TOO_LARGE ? RJ_CLOSE_OVERSIZED : RJ_CLOSE_UNDECODABLE,
                        err);
        return false;
    }
    return find_block(conn, conn->assembly_bytes);
}

static void add_piece(struct rj_connection *conn, struct rj_slice piece)
{
    (void)rj_slice_copy(conn->assembly->data + conn->assembly->end, piece);
    conn->assembly->end += (uint32_t)piece.len;
    conn->consumed += (uint32_t)piece.len;
}

static void take_assembled(struct rj_connection *conn)
{
    struct rj_block *block = end_assembly(conn);
    conn->assembly_is_sized = false;
    (void)take_frame(conn, block->data, block->end, block);
}

/* Gathers a frame up to the next NUL, until it ends or its size is known. It is measured only there
 * and when its block doubles, so the work is linear however it is cut. */
static void assemble_unsized(struct rj_connection *conn)
{
    struct rj_slice piece = unread(conn);
    const uint8_t *nul = memchr(piece.data, '\0', piece.len);
    piece.len = nul != NULL ? (size_t)(nul - piece.data) + 1 : piece.len;
    size_t held = conn->assembly != NULL ? conn->assembly->end : 0;
    bool grows = conn->assembly == NULL || conn->assembly_bytes - held < piece.len;
    if (grows && !find_block(conn, held + rj_max(held, piece.len))) {
        return;
    }
    add_piece(conn, piece);
    size_t bytes = 0;
    if (!grows && nul == NULL) {
        return;
    }
    if (conn->peer.protocol->measure(rj_slice_of(conn->assembly->data, conn->assembly->end),
                                     &bytes) == RJ_OK) {
        take_assembled(conn);
    } else if ((conn->assembly_is_sized = bytes > 0)) {
        (void)find_block(conn, bytes);
    }
}

static void assemble(struct rj_connection *conn)
{
    if (conn->peer.protocol->gap != NULL && !conn->assembly_is_sized) {
        assemble_unsized(conn);
    } else if (conn->assembly != NULL || begin_assembly(conn)) {
        struct rj_slice piece = unread(conn);
        piece.len = rj_min(piece.len, conn->assembly_bytes - conn->assembly->end);
        add_piece(conn, piece);
        if (conn->assembly->end == conn->assembly_bytes) {
            take_assembled(conn);
        }
    }
}

/* Reads from the connection's first input. Returns how many frames and pieces it took. */
static unsigned visit(struct rj_connection *conn, unsigned max_frames)
{
    struct rj_io *io = conn->io;
    struct rj_input *input = conn->first_input;
    size_t (*gap)(struct rj_slice stream) = conn->peer.protocol->gap;
    uint64_t borrowers = 0;
    unsigned count = 0;
    input->holders++; /* A bad frame closes the connection, which discards its input. */
    while (count < max_frames && !conn->closing && conn->consumed < input->bytes &&
           rj_io_has_credit(io) && rj_connection_has_credit(conn)) {
        struct rj_slice rest = unread(conn);
        size_t bytes = 0;
        if (gap != NULL && conn->assembly == NULL && (bytes = gap(rest)) > 0) {
            conn->consumed += (uint32_t)bytes;
        } else if (RJ_LIKELY(conn->assembly == NULL && conn->hint_bytes == 0 &&
                             conn->peer.protocol->measure(rest, &bytes) == RJ_OK &&
                             bytes <= rest.len)) {
            uint8_t *frame = input->data + conn->consumed;
            conn->consumed += (uint32_t)bytes;
            borrowers |= take_frame(conn, frame, bytes, NULL);
        } else {
            assemble(conn);
        }
        count++;
    }
    for (; borrowers != 0; borrowers &= borrowers - 1) {
        input->holders++;
        io->lent_inputs++;
        rj_link_send(
            rj_plant_inbound(io->plant, io->station.number, (unsigned)__builtin_ctzll(borrowers)),
            RJ_MESSAGE_INPUT, input);
    }
    if (!conn->closing && conn->consumed == input->bytes) {
        drop_first_input(conn);
    }
    rj_input_release(input);
    return count;
}

unsigned rj_io_read(struct rj_io *io)
{
    unsigned work = 0;
    for (struct rj_connection *conn;
         work < BURST && rj_io_has_credit(io) && (conn = TAILQ_FIRST(&io->ready)) != NULL;) {
        work += visit(conn, (unsigned)rj_min(VISIT_FRAMES, BURST - work));
        rj_connection_set_ready(conn, false);
        if (conn->finished || conn->paused || !rj_connection_has_credit(conn)) {
            rj_connection_touch(conn);
        } else {
            rj_connection_set_ready(conn, conn->first_input != NULL);
        }
    }
    rj_io_flush_links(io);
    return work;
}
