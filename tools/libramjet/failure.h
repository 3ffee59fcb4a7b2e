/* Fills in the public error struct. */
#pragma once
#include "codec/rocketmq/command.h"
#include "tools/libramjet/ramjet.h"

/* Each accepts a NULL `error`, and returns the status for the caller to pass on. */

/* Bytes that are not printable ASCII become '?', since peers supply some. */
RJ_PRINTF(3, 4)
enum ramjet_status rj_fail(struct ramjet_error *error, enum ramjet_status status,
                           const char *format, ...);
/* Ends the text with what `errno_value` means. */
enum ramjet_status rj_fail_errno(struct ramjet_error *error, enum ramjet_status status,
                                 const char *what, const char *whom, int errno_value);
enum ramjet_status rj_fail_memory(struct ramjet_error *error);
enum ramjet_status rj_fail_like(struct ramjet_error *error, const struct ramjet_error *cause);

/* For a reply from `address` whose code is a refusal, and for one that lacks what it must have. */
enum ramjet_status rj_fail_refused(struct ramjet_error *error, const char *address,
                                   int32_t request_code, const struct rj_command *reply);
enum ramjet_status rj_fail_unreadable(struct ramjet_error *error, const char *address,
                                      int32_t request_code);

/* Both accept NULL for `name`, and return RAMJET_OK for a valid one. */
enum ramjet_status rj_check_topic(const char *name, struct ramjet_error *error);
enum ramjet_status rj_check_group(const char *name, struct ramjet_error *error);
