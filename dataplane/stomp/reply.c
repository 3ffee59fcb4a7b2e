/* RECEIPT and ERROR frames. */
#include <stdarg.h>
#include <stdio.h>

#include "codec/base/utf8.h"
#include "dataplane/core/standing.h"
#include "dataplane/stomp/table.h"
#include "store/os/report.h"

#define RECEIPT_START RJ_LITERAL("RECEIPT\nreceipt-id:")
#define FRAME_END RJ_LITERAL("\n\n\0")
#define MESSAGE_BYTES 768

void rj_stomp_set_receipt(struct rj_station *at, struct rj_request *req)
{
    if (req->reply != NULL || !rj_stomp_has(&req->stomp, RJ_STOMP_RECEIPT)) {
        return;
    }
    struct rj_slice id = rj_stomp_get(&req->stomp, RJ_STOMP_RECEIPT);
    size_t bytes = RECEIPT_START.len + id.len + FRAME_END.len;
    if ((req->reply = rj_pool_overdraw(at->pool, bytes)) != NULL) {
        (void)rj_slice_copy(rj_slice_copy(rj_slice_copy(req->reply->data, RECEIPT_START), id),
                            FRAME_END);
        req->reply->end = (uint32_t)bytes;
        req->reply->next = NULL;
    }
}

/* Its data is NULL if no receipt was asked for. */
static struct rj_slice receipt_id_of(const struct rj_request *req)
{
    if (req->frame != NULL) {
        return rj_stomp_get(&req->stomp, RJ_STOMP_RECEIPT);
    }
    struct rj_slice reply = rj_block_bytes(req->reply);
    return rj_slice_starts_with(reply, RECEIPT_START)
               ? rj_slice_of(reply.data + RECEIPT_START.len,
                             reply.len - RECEIPT_START.len - FRAME_END.len)
               : rj_slice_of(NULL, 0);
}

static struct rj_slice error_frame(struct rj_station *at, enum rj_stomp_version version,
                                   const char *message, struct rj_slice receipt_id, bool connects)
{
    struct rj_slice text = rj_slice_of_text(message);
    text.len = rj_utf8_valid_bytes(text);
    struct rj_builder *out = rj_station_text(at);
    rj_builder_put(out,
                   connects ? RJ_LITERAL("ERROR\nversion:1.0,1.1,1.2\n") : RJ_LITERAL("ERROR\n"));
    rj_stomp_put_header(out, "message", text, version);
    if (receipt_id.data != NULL) {
        rj_builder_printf(out, "receipt-id:%.*s\n", RJ_SLICE_ARGS(receipt_id));
    }
    rj_builder_printf(out, "content-type:text/plain\ncontent-length:%zu\n\n%.*s", text.len,
                      RJ_SLICE_ARGS(text));
    rj_builder_u8(out, '\0');
    return out->failed ? RJ_LITERAL("ERROR\nmessage:out of memory\n\n\0") : rj_builder_slice(out);
}

static void report(const struct rj_peer *peer, bool closes, const char *message)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_WARNING, "%s the STOMP client at %s: %s", closes ? "closing" : "refused",
              rj_address_format(&peer->remote, text), message);
}

enum rj_verdict rj_stomp_refuse(struct rj_station *at, struct rj_request *req, const char *format,
                                ...)
{
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    req->failed = true;
    if (req->own) {
        rj_report(RJ_WARNING, "STOMP: %s", message);
        return RJ_DONE;
    }
    bool connects = req->stomp.command == RJ_STOMP_CONNECT || req->stomp.command == RJ_STOMP_STOMP;
    req->closes |= connects || !req->stomp_in_session || req->stomp.command == RJ_STOMP_MALFORMED;
    /* Spring only logs an ERROR at its end, and most senders ask for no receipt. */
    report(req->peer, req->closes, message);
    rj_request_set_reply(
        at, req, error_frame(at, req->stomp.version, message, receipt_id_of(req), connects));
    return RJ_DONE;
}

enum rj_verdict rj_stomp_wait_or_refuse(struct rj_station *at, struct rj_request *req,
                                        enum rj_err err)
{
    if (err == RJ_ERR_WAIT) {
        return RJ_RETRY;
    }
    char text[RJ_EXCUSE_BYTES];
    req->closes |= err == RJ_ERR_NOT_LEADER; /* So that the client tries its next address. */
    return rj_stomp_refuse(
        at, req, "%s: %s",
        err == RJ_ERR_UNCONFIRMED ? "the outcome is unknown" : "nothing was stored",
        req->own ? rj_err_text(err) : rj_excuse(at->plant, req->peer, err, text));
}

void rj_stomp_tell(struct rj_stomp_session *session, const char *message)
{
    report(session->peer, false, message);
    struct rj_slice frame =
        error_frame(session->role->at, session->version, message, rj_slice_of(NULL, 0), false);
    uint8_t *to = rj_peer_is_open(session->peer) ? rj_peer_write(session->peer, frame.len) : NULL;
    if (to != NULL) {
        (void)rj_slice_copy(to, frame);
    }
}

uint64_t rj_stomp_answered(struct rj_station *at, struct rj_request *req)
{
    rj_stomp_set_receipt(at, req);
    req->step = NULL;
    return req->closes ? RJ_ALONE : UINT64_C(1) << req->owner;
}
