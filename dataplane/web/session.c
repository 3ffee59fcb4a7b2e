/* A SockJS session over HTTP requests: one at a time receives, and others send. */
#include <stdlib.h>

#include "dataplane/web/internal.h"

/* A session ends after this long with no request to receive for it. The time covers the last
 * response's way to the client, which is given a second for each 16 KiB. */
#define ABSENCE_NS (5 * RJ_NS_PER_S)
#define SLOWEST_NS_PER_BYTE (RJ_NS_PER_S / (16 * RJ_KIB))
/* A browser keeps all of a streamed response, so that ends and another follows. */
#define STREAM_BYTES (128 * RJ_KIB)

struct session {
    struct rj_map_node node;
    struct rj_web_channel channel;
    uint64_t deadline_ns; /* Of its heartbeat while the receiver waits, or else of its life. */
    struct {
        uint64_t line_id; /* 0 for none. */
        unsigned web;
        bool streams;
        bool waits; /* A stream does not while its last chunk is on the way. */
        size_t streamed_bytes;
    } receiver;

    /* A send is answered once its user is done with it, so a client cannot run ahead. */
    STAILQ_HEAD(, rj_web_note) sends;
    struct rj_input lent; /* Held while the first of them is with the user. */
    bool first_is_delivered;
};

static bool answer(struct rj_web *web, unsigned to, struct rj_web_note note, struct rj_slice text)
{
    note.kind = RJ_WEB_NOTE_ANSWER;
    bool whole = rj_web_gather(web, &note.text, text);
    note.status = whole ? note.status : 503;
    return rj_web_post(web, to, note) && whole;
}

/* Takes the request. */
static void reply(struct rj_web *web, struct rj_web_note *request, unsigned status,
                  struct rj_slice text)
{
    struct rj_web_note note = {.line_id = request->line_id, .status = status, .is_last = true};
    (void)answer(web, request->from, note, text);
    rj_web_note_destroy(request);
}

static void transmit(struct session *session, struct rj_slice frame)
{
    struct rj_web *web = session->channel.web;
    session->receiver.streamed_bytes += frame.len;
    struct rj_web_note note = {
        .line_id = session->receiver.line_id,
        .status = 200,
        .is_last = !session->receiver.streams || session->channel.closed ||
                   session->receiver.streamed_bytes >= STREAM_BYTES,
    };
    session->receiver.waits = false;
    session->receiver.line_id = note.is_last ? 0 : note.line_id;
    session->deadline_ns = web->now_ns + ABSENCE_NS + frame.len * SLOWEST_NS_PER_BYTE;
    if (!answer(web, session->receiver.web, note, frame)) {
        rj_web_channel_end(&session->channel, RJ_ERR_NO_MEMORY);
    }
}

static void on_returned(struct rj_input *lent)
{
    rj_web_channel_stir(&RJ_CONTAINER_OF(lent, struct session, lent)->channel);
}

static void take_sends(struct session *session)
{
    struct rj_web_channel *channel = &session->channel;
    for (struct rj_web_note *send;
         session->lent.holders == 0 && (send = STAILQ_FIRST(&session->sends)) != NULL;) {
        unsigned status = 204;
        struct rj_slice why = RJ_LITERAL("");
        if (session->first_is_delivered) {
            session->first_is_delivered = false;
        } else if (channel->closed || channel->ended) {
            status = 404;
            why = RJ_LITERAL("the session has ended");
        } else if (channel->paused) {
            return;
        } else if (rj_web_channel_deliver_json(channel, rj_block_bytes(send->text),
                                               &session->lent) == RJ_OK) {
            session->first_is_delivered = true;
            continue;
        } else {
            status = 500;
            why = RJ_LITERAL("the body is not a JSON array of strings");
        }
        STAILQ_REMOVE_HEAD(&session->sends, link);
        reply(channel->web, send, status, why);
    }
}

static void serve(struct rj_web_channel *channel)
{
    struct session *session = RJ_CONTAINER_OF(channel, struct session, channel);
    take_sends(session);
    if (session->receiver.waits) {
        struct rj_slice frame =
            channel->closed ? RJ_SOCKJS_CLOSE : rj_web_channel_take_sockjs(channel);
        if (frame.len > 0) {
            transmit(session, frame);
        }
    }
}

static struct session *open_session(struct rj_web *web, const struct rj_web_note *request)
{
    const struct rj_address *remote = &request->incoming.remote;
    if (web->stopping || rj_admission_enter(web->host.admission, remote) != RJ_ADMITTED) {
        return NULL;
    }
    struct session *session = malloc(sizeof *session);
    if (session != NULL) {
        *session = (struct session){
            .node.key = request->session_key,
            .channel = {.web = web, .serve = serve},
            .lent.recycle = on_returned,
        };
        STAILQ_INIT(&session->sends);
    }
    if (session != NULL && rj_map_add(&web->sessions, &session->node) == RJ_OK) {
        if (rj_web_channel_open(&session->channel, &request->incoming)) {
            return session;
        }
        rj_map_remove(&web->sessions, &session->node);
    }
    free(session);
    rj_admission_leave(web->host.admission, remote);
    return NULL;
}

static bool is_receiver(const struct session *session, const struct rj_web_note *note)
{
    return session->receiver.line_id == note->line_id && session->receiver.web == note->from;
}

static void take_receiver(struct rj_web *web, struct session *session, struct rj_web_note *request)
{
    bool is_new = session == NULL;
    if (is_new && request->resumes) {
        reply(web, request, 200, RJ_SOCKJS_CLOSE);
        return;
    }
    if (is_new && (session = open_session(web, request)) == NULL) {
        reply(web, request, 503, RJ_LITERAL("the broker is stopping, or has too many connections"));
        return;
    }
    if (session->receiver.line_id != 0 && !is_receiver(session, request)) {
        reply(web, request, 200, RJ_SOCKJS_BUSY);
        return;
    }
    if (session->receiver.line_id == 0) {
        session->receiver.streamed_bytes = 0;
    }
    session->receiver.line_id = request->line_id;
    session->receiver.web = request->from;
    session->receiver.streams = request->kind == RJ_WEB_NOTE_STREAM;
    session->receiver.waits = true;
    session->deadline_ns = web->now_ns + RJ_SOCKJS_HEARTBEAT_NS;
    rj_web_note_destroy(request);
    if (is_new) {
        transmit(session, RJ_SOCKJS_OPEN);
    } else {
        rj_web_channel_stir(&session->channel);
    }
}

/* Frames may have been lost with it, so the session cannot go on. */
static void lose_receiver(struct session *session)
{
    session->receiver.line_id = 0;
    session->receiver.waits = false;
    session->deadline_ns = session->channel.web->now_ns + ABSENCE_NS;
    rj_web_channel_end(&session->channel, RJ_ERR_CLOSED);
}

void rj_sessions_take(struct rj_web *web, struct rj_web_note *note)
{
    struct session *session = (struct session *)rj_map_find(&web->sessions, note->session_key);
    if (note->kind == RJ_WEB_NOTE_GONE) {
        if (session != NULL && is_receiver(session, note)) {
            lose_receiver(session);
        }
        rj_web_note_destroy(note);
    } else if (note->kind != RJ_WEB_NOTE_SEND) {
        take_receiver(web, session, note);
    } else if (session == NULL) {
        reply(web, note, 404, RJ_LITERAL("there is no such session"));
    } else {
        STAILQ_INSERT_TAIL(&session->sends, note, link);
        rj_web_channel_stir(&session->channel);
    }
}

/* A closed session is kept for a while, so that its client learns of the close. */
static void inspect(struct session *session)
{
    struct rj_web_channel *channel = &session->channel;
    struct rj_web *web = channel->web;
    bool due = web->now_ns >= session->deadline_ns;
    if (!channel->closed && due && session->receiver.waits) {
        transmit(session, RJ_SOCKJS_HEARTBEAT);
    } else if (!channel->closed && due) {
        rj_web_channel_end(channel, RJ_ERR_CLOSED);
    } else if (channel->closed && (due || web->stopping) && !session->receiver.waits &&
               STAILQ_EMPTY(&session->sends)) {
        rj_web_channel_release(channel);
        rj_map_remove(&web->sessions, &session->node);
        free(session);
    }
}

void rj_sessions_inspect(struct rj_web *web)
{
    for (struct rj_map_node *node = web->sessions.first, *next; node != NULL; node = next) {
        next = rj_map_next(node);
        inspect((struct session *)node);
    }
}
