#include "tools/libramjet/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/names.h"

const char *ramjet_status_text(enum ramjet_status status)
{
    switch (status) {
    case RAMJET_OK:
        return "success";
    case RAMJET_ERR_INVALID:
        return "invalid argument";
    case RAMJET_ERR_SYSTEM:
        return "out of a system resource";
    case RAMJET_ERR_TIMEOUT:
        return "timed out";
    case RAMJET_ERR_NETWORK:
        return "no connection";
    case RAMJET_ERR_TLS:
        return "TLS failed";
    case RAMJET_ERR_NO_ROUTE:
        return "no broker has the topic or queue";
    case RAMJET_ERR_DENIED:
        return "permission denied";
    case RAMJET_ERR_REFUSED:
        return "refused";
    case RAMJET_ERR_PROTOCOL:
        return "unreadable reply";
    case RAMJET_ERR_FULL:
        return "the send buffer is full";
    case RAMJET_ERR_CLOSED:
        return "closed";
    case RAMJET_END:
        return "no more messages";
    }
    return "unknown status";
}

enum ramjet_status rj_fail(struct ramjet_error *error, enum ramjet_status status,
                           const char *format, ...)
{
    if (error == NULL) {
        return status;
    }
    error->status = status;
    error->reply_code = 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    for (unsigned char *at = (unsigned char *)error->text; *at != '\0'; at++) {
        *at = *at >= ' ' && *at <= '~' ? *at : '?';
    }
    return status;
}

enum ramjet_status rj_fail_errno(struct ramjet_error *error, enum ramjet_status status,
                                 const char *what, const char *whom, int errno_value)
{
    return rj_fail(error, status, "%s %s: %s", what, whom, strerrordesc_np(errno_value));
}

enum ramjet_status rj_fail_memory(struct ramjet_error *error)
{
    return rj_fail(error, RAMJET_ERR_SYSTEM, "out of memory");
}

enum ramjet_status rj_fail_like(struct ramjet_error *error, const struct ramjet_error *cause)
{
    if (error != NULL) {
        *error = *cause;
    }
    return cause->status;
}

enum ramjet_status rj_fail_refused(struct ramjet_error *error, const char *address,
                                   int32_t request_code, const struct rj_command *reply)
{
    enum ramjet_status status = reply->code == RJ_REPLY_NO_PERMISSION     ? RAMJET_ERR_DENIED
                                : reply->code == RJ_REPLY_TOPIC_NOT_EXIST ? RAMJET_ERR_NO_ROUTE
                                                                          : RAMJET_ERR_REFUSED;
    struct rj_slice remark = rj_command_remark(reply);
    struct rj_slice line = rj_slice_cut(&remark, '\n');
    rj_fail(error, status, "%s refused %s with code %d (%s)%s%.*s", address,
            rj_request_code_name(request_code), reply->code, rj_reply_code_name(reply->code),
            line.len > 0 ? ": " : "", RJ_SLICE_ARGS(line));
    if (error != NULL) {
        error->reply_code = reply->code;
    }
    return status;
}

enum ramjet_status rj_fail_unreadable(struct ramjet_error *error, const char *address,
                                      int32_t request_code)
{
    return rj_fail(error, RAMJET_ERR_PROTOCOL, "the reply of %s to %s cannot be read", address,
                   rj_request_code_name(request_code));
}

static enum ramjet_status check_name(const char *kind, const char *name,
                                     const char *(*problem_of)(struct rj_slice),
                                     struct ramjet_error *error)
{
    if (name == NULL) {
        return rj_fail(error, RAMJET_ERR_INVALID, "no %s is given", kind);
    }
    const char *problem = problem_of(rj_slice_of_text(name));
    return problem == NULL
               ? RAMJET_OK
               : rj_fail(error, RAMJET_ERR_INVALID, "%s \"%.140s\": %s", kind, name, problem);
}

enum ramjet_status rj_check_topic(const char *name, struct ramjet_error *error)
{
    return check_name("topic", name, rj_topic_name_problem, error);
}

enum ramjet_status rj_check_group(const char *name, struct ramjet_error *error)
{
    return check_name("group", name, rj_group_name_problem, error);
}
