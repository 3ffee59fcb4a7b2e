/* The one list of reasons for which a function can fail. */
#pragma once
#include "codec/base/basics.h"

#define RJ_ERRORS(X)                                                                       \
    X(TRUNCATED, "input ends too soon")                                                    \
    X(TRAILING, "bytes follow the end of the input")                                       \
    X(MALFORMED, "malformed input")                                                        \
    X(TOO_LARGE, "larger than the limit")                                                  \
    X(INVALID, "invalid value")                                                            \
    X(UNSUPPORTED, "not supported")                                                        \
    X(NOT_FOUND, "not found")                                                              \
    X(EXISTS, "already exists")                                                            \
    X(FULL, "limit reached")                                                               \
    X(WAIT, "not ready yet")                                                               \
    X(TIMEOUT, "timed out")                                                                \
    X(CLOSED, "connection closed")                                                         \
    X(NO_MEMORY, "out of memory")                                                          \
    X(BUDGET, "memory.budget has no room for it")                                          \
    X(DENIED, "permission denied")                                                         \
    X(LOCKED, "in use by another process")                                                 \
    X(DISK_FULL, "the disk is full")                                                       \
    X(STORE_FULL, "the store is at store.max_size")                                        \
    X(NOT_LEADER, "this broker does not lead its replica group")                           \
    X(TOO_FEW_REPLICAS, "too few replicas are in sync")                                    \
    X(UNCONFIRMED, "too few replicas have confirmed it, so it may or may not take effect") \
    X(IO, "input/output error")                                                            \
    X(DAMAGED, "stored data is damaged")                                                   \
    X(SYSTEM, "a system call failed")

enum rj_err {
    RJ_OK,
#define X(name, text) RJ_ERR_##name,
    RJ_ERRORS(X)
#undef X
};

/* A short phrase in lower case, valid for ever. */
const char *rj_err_text(enum rj_err err);
