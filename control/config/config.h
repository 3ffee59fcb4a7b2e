/* What the operator asked for: the value of every key, and where each was given.
 * Every function that fails here reports the place and the cause. */
#pragma once
#include "control/config/keys.h"
#include "control/config/value.h"
#include "store/os/report.h"

/* The built-in listeners take the rest. */
#define RJ_MAX_NAMED_LISTENERS (RJ_MAX_LISTENERS - 6)
#define RJ_KEY_NAME_BYTES 64

struct rj_origin {
    const char *source; /* A file's path or "--set", borrowed; NULL for a default. */
    unsigned line;      /* 0 outside a file. */
    char key[RJ_KEY_NAME_BYTES];
    struct rj_slice alias; /* The Apache name under which it was given, or empty. */
};

struct rj_listener_config {
    char name[RJ_LISTENER_NAME_BYTES];
#define X(section, name, type, ...) RJ_FIELD_##type(name);
    RJ_LISTENER_KEYS(X)
#undef X
    struct {
#define X(section, name, ...) struct rj_origin name;
        RJ_LISTENER_KEYS(X)
#undef X
    } at;
};

struct rj_config {
#define X(section, name, type, ...) RJ_FIELD_##type(section##_##name);
    RJ_KEYS(X)
#undef X
    struct {
#define X(section, name, ...) struct rj_origin section##_##name;
        RJ_KEYS(X)
#undef X
    } at;
    const char *file; /* Borrowed; NULL when none was read. */
    bool from_apache; /* That file is a broker.conf. */
    unsigned listener_count;
    struct rj_listener_config listeners[RJ_MAX_NAMED_LISTENERS];
};

static inline bool rj_config_requires_accounts(const struct rj_config *config)
{
    return config->auth_mode == RJ_AUTH_REQUIRED ||
           (config->auth_mode == RJ_AUTH_AUTO && config->auth_admin_file[0] != '\0');
}

/* Gives every key its default. */
void rj_config_init(struct rj_config *config);

/* Sets `key`, which is "section.name" or an Apache name. `source` and `line` are as in struct
 * rj_origin. A key that one file gives twice is an error; otherwise the later value wins. */
RJ_MUST_USE enum rj_err rj_config_set(struct rj_config *config, struct rj_slice key,
                                      struct rj_slice value, const char *source, unsigned line);

/* Sets a key from the "section.name=value" of a --set option. */
RJ_MUST_USE enum rj_err rj_config_assign(struct rj_config *config, const char *assignment);

/* Reports "SOURCE:LINE: KEY: MESSAGE", less the parts that `origin` lacks. */
RJ_PRINTF(3, 4)
void rj_origin_report(const struct rj_origin *origin, enum rj_level level, const char *format, ...);

/* Until it is called with NULL, the calling thread's rj_origin_report adds errors to `errors`, and
 * drops lesser reports. */
void rj_origin_divert(struct rj_builder *errors);

/* Adds a `section.name=value` line for each key. */
void rj_config_put_values(const struct rj_config *config, struct rj_builder *out);
