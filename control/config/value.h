/* The types of configuration values, read from text and described in words. */
#pragma once
#include <limits.h>
#include <sched.h>

#include "codec/base/builder.h"
#include "control/config/endpoints.h"

#define RJ_MAX_LIST_ITEMS CPU_SETSIZE
#define RJ_TEXT_BYTES 1024

struct rj_list {
    unsigned count;
    uint64_t items[RJ_MAX_LIST_ITEMS];
};

struct rj_ip_limits {
    unsigned count;
    struct rj_ip_limit items[RJ_MAX_IP_LIMITS];
};

/* RJ_FIELD_<type>(name) declares the variable that a value of that type is read into. */
#define RJ_FIELD_FLAG(name) bool name
#define RJ_FIELD_CHOICE(name) unsigned name /* An index into `choices`. */
#define RJ_FIELD_NUMBER(name) uint64_t name
#define RJ_FIELD_SIZE(name) uint64_t name     /* In bytes. */
#define RJ_FIELD_DURATION(name) uint64_t name /* In nanoseconds. */
#define RJ_FIELD_DURATIONS(name) struct rj_list name
#define RJ_FIELD_CPUS(name) \
    struct rj_list name /* In order, with repeats; `max` bounds the count. */
#define RJ_FIELD_PATH(name) char name[PATH_MAX]
#define RJ_FIELD_TEXT(name) char name[RJ_TEXT_BYTES]
#define RJ_FIELD_NAME(name) char name[RJ_BROKER_NAME_BYTES]
#define RJ_FIELD_IP(name) struct rj_address name
#define RJ_FIELD_ADDRESS(name) struct rj_address name /* Not a wildcard. The port may be 0. */
#define RJ_FIELD_ENDPOINTS(name) struct rj_endpoints name
#define RJ_FIELD_URLS(name) struct rj_endpoints name
#define RJ_FIELD_IP_LIMITS(name) struct rj_ip_limits name

enum rj_value_type {
    RJ_VALUE_FLAG,
    RJ_VALUE_CHOICE,
    RJ_VALUE_NUMBER,
    RJ_VALUE_SIZE,
    RJ_VALUE_DURATION,
    RJ_VALUE_DURATIONS,
    RJ_VALUE_CPUS,
    RJ_VALUE_PATH,
    RJ_VALUE_TEXT,
    RJ_VALUE_NAME,
    RJ_VALUE_IP,
    RJ_VALUE_ADDRESS,
    RJ_VALUE_ENDPOINTS,
    RJ_VALUE_URLS,
    RJ_VALUE_IP_LIMITS,
};

/* What can change a key while the broker runs. */
enum rj_live {
    RJ_LIVE_NEVER,
    RJ_LIVE_FILE,   /* SIGHUP. */
    RJ_LIVE_REMOTE, /* A client too. Never for a path, an address, or who may do what. */
};

struct rj_value_rules {
    enum rj_value_type type;
    uint64_t min;
    uint64_t max;
    bool power_of_two;
    const char *const *choices; /* NULL ends them. */
    /* Accepted in place of a value. It gives `word_value` for a number, size or duration, and
     * otherwise an empty list or text, or no address. */
    const char *word;
    uint64_t word_value;

    enum rj_live live;        /* Some rj_reloader must then apply it; see live.h. */
    const char *apache;       /* Its names in RocketMQ's broker.conf, with spaces between. */
    const char *apache_unit;  /* The unit of a bare number there. */
    const char *apache_words; /* "THEIRS=OURS ...". With no OURS, a word changes nothing. */
};

/* `text` has no space around it. On failure `field` holds nothing of use. */
RJ_MUST_USE enum rj_err rj_value_parse(const struct rj_value_rules *rules, struct rj_slice text,
                                       void *field);

/* Adds the value, as text that rj_value_parse reads. */
void rj_value_put(const struct rj_value_rules *rules, const void *field, struct rj_builder *out);

bool rj_value_equals(const struct rj_value_rules *rules, const void *one, const void *other);

/* Adds what `rules` accept, as a noun phrase in which values stand between backquotes. */
void rj_value_describe(const struct rj_value_rules *rules, struct rj_builder *out);

/* Adds a number of bytes in the largest unit that is exact. */
void rj_value_put_size(struct rj_builder *out, uint64_t bytes);
