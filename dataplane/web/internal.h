/* What the files of the web transport share.
 * Thread: the I/O role that has the transport. */
#pragma once
#include <sys/queue.h>

#include "codec/web/http.h"
#include "codec/web/sockjs.h"
#include "dataplane/web/web.h"
#include "store/base/map.h"

/* Frames wait in their stream while this much is on its way to the client. */
#define RJ_WEB_WINDOW_BYTES (64 * RJ_KIB)
/* Of one SockJS message, which is JSON. */
#define RJ_WEB_MAX_MESSAGE_BYTES (8 * RJ_MIB)
#define RJ_SOCKJS_HEARTBEAT_NS (25 * RJ_NS_PER_S)

/* A stream, as the WebSocket or session that carries it sees it. */
struct rj_web_channel {
    struct rj_web *web;
    struct rj_stream *stream; /* NULL unless it is adopted. */
    /* In a step, after the user has paused, resumed, flushed or closed it. */
    void (*serve)(struct rj_web_channel *channel);
    bool paused;
    bool ended;
    bool closed; /* By the user. */
    bool stirred;
    TAILQ_ENTRY(rj_web_channel) link;
};

/* A TCP connection. */
struct rj_web_line {
    struct rj_map_node node; /* By an id that is never reused. */
    struct rj_stream wire;
    struct rj_web *web;
    struct rj_transport *below;
    struct rj_incoming incoming;
    enum {
        RJ_LINE_HEAD,
        RJ_LINE_BODY,
        RJ_LINE_WAITING, /* For a session's answer. */
        RJ_LINE_SOCKET,
        RJ_LINE_PARTING, /* It closes once its output has left. */
        RJ_LINE_CLOSED,
    } stage;
    uint64_t deadline_ns; /* 0 until the next inspection starts the clock. */
    unsigned unread_responses;
    struct rj_block *gathered; /* The head, body or message so far, or NULL. */
    struct rj_socket *socket;  /* Or NULL. */

    /* Of the request in hand. */
    enum rj_web_endpoint endpoint;
    struct rj_http_body body;
    struct rj_block *origin; /* Or NULL. */
    uint64_t session_key;
    bool is_preflight;
    bool is_last;
    bool streams;    /* Its chunked response has begun. */
    bool wants_more; /* It asks its session for frames once its output has left. */
};

/* Between a line and the core that has its session. */
struct rj_web_note {
    struct rj_letter letter;
    enum rj_web_note_kind {
        RJ_WEB_NOTE_POLL,
        RJ_WEB_NOTE_STREAM, /* Again after each chunk. */
        RJ_WEB_NOTE_SEND,
        RJ_WEB_NOTE_GONE,
        RJ_WEB_NOTE_ANSWER,
    } kind;
    unsigned from;
    uint64_t line_id;
    uint64_t session_key;
    struct rj_incoming incoming;
    struct rj_block *text; /* Or NULL. */
    bool resumes;          /* It goes on with a streamed response. */
    unsigned status;
    bool is_last; /* It ends the response. */
    STAILQ_ENTRY(rj_web_note) link;
};

struct rj_web {
    struct rj_inbox inbox;
    struct rj_transport transport;
    struct rj_web_host host;
    struct rj_map lines;
    struct rj_map sessions;
    TAILQ_HEAD(, rj_web_channel) stirred;
    /* Each for use within one call. */
    struct rj_builder frame;
    struct rj_builder mended;
    struct rj_builder text;
    uint64_t serial;
    uint64_t now_ns;
    uint64_t inspect_at_ns;
    bool stopping;
};

/* web.c */
/* Takes `text`, which may be NULL. False for lack of memory. */
bool rj_web_post(struct rj_web *web, unsigned to, struct rj_web_note note);
void rj_web_note_destroy(struct rj_web_note *note);
/* Adds to a block that may be NULL, and moves it as it grows. False when memory is short. */
RJ_MUST_USE bool rj_web_gather(struct rj_web *web, struct rj_block **block, struct rj_slice bytes);
/* How far output is framed ahead of the network: one frame at a time while memory is short. */
size_t rj_web_window_bytes(struct rj_web *web);

/* channel.c */
extern const struct rj_transport rj_web_channel_calls;
/* Offers it to the host. False if that has rejected it. */
RJ_MUST_USE bool rj_web_channel_open(struct rj_web_channel *channel,
                                     const struct rj_incoming *incoming);
void rj_web_channel_stir(struct rj_web_channel *channel);
/* Takes `input`. */
void rj_web_channel_deliver(struct rj_web_channel *channel, struct rj_input *input);
/* Hands on the strings of a SockJS message. It holds `source`, which may be NULL, as
 * rj_input_derive does. */
RJ_MUST_USE enum rj_err rj_web_channel_deliver_json(struct rj_web_channel *channel,
                                                    struct rj_slice json, struct rj_input *source);
void rj_web_channel_end(struct rj_web_channel *channel, enum rj_err err);
/* Tells the user, who has closed it, that it is gone. */
void rj_web_channel_release(struct rj_web_channel *channel);
/* The next frame of the output, valid until rj_web_channel_consume, or an empty slice. */
struct rj_slice rj_web_channel_peek(struct rj_web_channel *channel);
void rj_web_channel_consume(struct rj_web_channel *channel, size_t bytes);
/* Takes frames into one SockJS frame in `web->text`, which is empty if there are none. */
struct rj_slice rj_web_channel_take_sockjs(struct rj_web_channel *channel);

/* line.c */
/* A line that has no memory for its output is closed. */
void rj_web_line_write(struct rj_web_line *line, struct rj_slice bytes);
void rj_web_line_part(struct rj_web_line *line);
void rj_web_line_close(struct rj_web_line *line);
void rj_web_line_inspect(struct rj_web_line *line);

/* exchange.c */
/* Reads requests from `input`, and leaves in it what follows a WebSocket's opening. */
void rj_web_exchange_read(struct rj_web_line *line, struct rj_slice *input);
void rj_web_exchange_answer(struct rj_web_line *line, const struct rj_web_note *answer);
void rj_web_exchange_on_drained(struct rj_web_line *line);
/* The line ends while it waits. */
void rj_web_exchange_abandon(struct rj_web_line *line);

/* socket.c */
/* Answers the request, and gives 0 or the status with which to refuse it. */
unsigned rj_socket_open(struct rj_web_line *line, const struct rj_http_request *request,
                        const char **problem);
/* Reads `bytes`, which lie in `input`, and takes that. */
void rj_socket_read(struct rj_web_line *line, struct rj_input *input, struct rj_slice bytes);
void rj_socket_on_sent(struct rj_web_line *line);
void rj_socket_on_ended(struct rj_web_line *line, enum rj_err err);
void rj_socket_send_heartbeat(struct rj_web_line *line);
void rj_socket_destroy(struct rj_web_line *line);

/* session.c */
/* Takes the note. */
void rj_sessions_take(struct rj_web *web, struct rj_web_note *note);
void rj_sessions_inspect(struct rj_web *web);
