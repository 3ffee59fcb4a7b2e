#include "dataplane/kafka/reply.h"

#include <stdarg.h>
#include <stdio.h>

#include "store/os/report.h"

enum {
    REASON_BYTES = 512,
    SHOWN_CLIENT_BYTES = 128
};

bool rj_kafka_request(struct rj_request *req, const struct rj_kafka_layout *layout, void *out)
{
    struct rj_slice body = rj_slice_after(rj_request_frame(req), req->kafka.body_at);
    bool sound = rj_kafka_read(body, req->kafka.dialect, layout, out) == RJ_OK;
    if (!sound) {
        (void)rj_kafka_close(req, "it is malformed");
    }
    return sound;
}

void rj_kafka_reply_begin(struct rj_station *at, const struct rj_request *req,
                          struct rj_kafka_writer *writer)
{
    rj_kafka_begin_response(writer, rj_station_text(at), &req->kafka);
}

enum rj_verdict rj_kafka_reply_end(struct rj_station *at, struct rj_request *req,
                                   struct rj_kafka_writer *writer)
{
    if (!rj_station_can_reply(at, writer->out->len)) {
        return rj_kafka_close(req, "unread replies fill the memory for its response");
    }
    if (rj_kafka_end_frame(writer, 0, 0) == RJ_OK) {
        rj_request_set_reply(at, req, rj_builder_slice(writer->out));
    }
    /* A client takes the next response for the one that is missing. */
    return req->reply != NULL || req->oneway ? RJ_DONE
                                             : rj_kafka_close(req, "its response cannot be built");
}

enum rj_verdict rj_kafka_close(struct rj_request *req, const char *format, ...)
{
    char reason[REASON_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(reason, sizeof reason, format, args);
    va_end(args);

    /* A bare SASL token has no header, and may hold a secret. */
    struct rj_slice client = req->frame != NULL && req->kafka.body_at > 0
                                 ? rj_kafka_client_id(rj_request_frame(req))
                                 : rj_slice_of(NULL, 0);
    client.len = rj_min(client.len, SHOWN_CLIENT_BYTES);
    char address[RJ_ADDRESS_TEXT_BYTES];
    rj_report(
        RJ_WARNING,
        "closing the connection from %s (Kafka client \"%.*s\") on %s (key %d) version %d: %s",
        rj_address_format(&req->peer->remote, address), RJ_SLICE_ARGS(client),
        rj_kafka_api_name(req->kafka.key), req->kafka.key, req->kafka.dialect.version, reason);
    rj_request_drop_reply(req);
    req->failed = req->closes = true;
    return RJ_DONE;
}
