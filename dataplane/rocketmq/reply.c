#include "dataplane/rocketmq/reply.h"

#include "dataplane/core/standing.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    REMARK_BYTES = 512
};

struct rj_encoder rj_reply_begin(struct rj_station *at, const struct rj_request *req, int32_t code)
{
    return rj_encoder_begin(rj_station_text(at), rj_envelope_reply(&req->command, code));
}

static enum rj_verdict end_refusal(struct rj_station *at, struct rj_request *req,
                                   struct rj_encoder *enc, int32_t code, struct rj_slice remark)
{
    rj_encoder_remark(enc, remark);
    if (rj_encoder_end(enc) == RJ_OK) {
        rj_request_set_reply(at, req, rj_builder_slice(enc->out));
    }
    req->failed = true;
    req->timing.refusal = rj_reply_code_name(code);
    return RJ_DONE;
}

static enum rj_verdict refuse(struct rj_station *at, struct rj_request *req, int32_t code,
                              struct rj_slice remark)
{
    struct rj_encoder enc = rj_reply_begin(at, req, code);
    return end_refusal(at, req, &enc, code, remark);
}

enum rj_verdict rj_reply_end(struct rj_station *at, struct rj_request *req, struct rj_encoder *enc)
{
    enum rj_err err = rj_encoder_end(enc);
    if (err != RJ_OK) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "cannot build the reply: %s",
                         rj_err_text(err));
    }
    if (!rj_station_can_reply(at, enc->out->len)) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_BUSY,
                         "unread replies fill the memory for them; try again");
    }
    rj_request_set_reply(at, req, rj_builder_slice(enc->out));
    return RJ_DONE;
}

enum rj_verdict rj_reply_success(struct rj_station *at, struct rj_request *req)
{
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_reply_number(struct rj_station *at, struct rj_request *req, const char *name,
                                int64_t value)
{
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_number(&enc, name, value);
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_refuse(struct rj_station *at, struct rj_request *req, int32_t code,
                          const char *format, ...)
{
    char remark[REMARK_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(remark, sizeof remark, format, args);
    va_end(args);
    return refuse(at, req, code, rj_slice_of_text(remark));
}

enum rj_verdict rj_refuse_field(struct rj_station *at, struct rj_request *req,
                                const struct rj_field_reader *in)
{
    char remark[RJ_FIELD_REMARK_BYTES];
    return refuse(at, req, RJ_REPLY_SYSTEM_ERROR, rj_field_reader_remark(in, remark));
}

/* Of the codes that fit, this is the only one on which all clients try again. They count
 * SLAVE_NOT_AVAILABLE and FLUSH_SLAVE_TIMEOUT as sent. */
static enum rj_verdict refuse_for_group(struct rj_station *at, struct rj_request *req,
                                        enum rj_err err)
{
    char text[RJ_EXCUSE_BYTES];
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SERVICE_NOT_AVAILABLE);
    rj_encoder_text(
        &enc, RJ_REPLICATED_FIELD,
        rj_slice_of_text(err == RJ_ERR_UNCONFIRMED ? RJ_REPLICATED_UNCONFIRMED : "true"));
    return end_refusal(at, req, &enc, RJ_REPLY_SERVICE_NOT_AVAILABLE,
                       rj_slice_of_text(rj_excuse(at->plant, req->peer, err, text)));
}

enum rj_verdict rj_wait_or_refuse(struct rj_station *at, struct rj_request *req, enum rj_err err)
{
    switch (err) {
    case RJ_ERR_WAIT:
        return RJ_RETRY;
    case RJ_ERR_NOT_LEADER:
    case RJ_ERR_TOO_FEW_REPLICAS:
    case RJ_ERR_UNCONFIRMED:
        return refuse_for_group(at, req, err);
    default:
        return rj_refuse(at, req, RJ_REPLY_SERVICE_NOT_AVAILABLE, "the store cannot serve this: %s",
                         rj_err_text(err));
    }
}

enum rj_verdict rj_reply_appended(struct rj_station *at, struct rj_request *req)
{
    return req->append.result == RJ_OK ? rj_reply_success(at, req)
                                       : rj_wait_or_refuse(at, req, req->append.result);
}
