#include "control/config/live.h"

#include <pthread.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "control/config/alias.h"
#include "control/config/properties.h"
#include "control/config/text.h"

struct rj_live_config {
    struct rj_config_service service;
    pthread_mutex_t lock;
    struct rj_host host;
    struct rj_config running;
    struct rj_config read; /* As the file and the command line last gave it. */
    struct rj_config trial;
    struct rj_plan plan; /* The trial's. */
    unsigned part_count;
    struct rj_reloader parts[RJ_MAX_RELOADERS];
};

static struct rj_live_config *live_of(struct rj_config_service *service)
{
    return RJ_CONTAINER_OF(service, struct rj_live_config, service);
}

static void list(struct rj_config_service *service, struct rj_builder *out)
{
    struct rj_live_config *live = live_of(service);
    (void)pthread_mutex_lock(&live->lock);
    rj_config_put_values(&live->running, out);
    live->trial = live->running;
    if (rj_config_requires_accounts(&live->running)) {
        live->trial.auth_mode = RJ_AUTH_REQUIRED; /* Apache's keys have no `auto`. */
    }
    rj_alias_put_values(&live->trial, out);
    (void)pthread_mutex_unlock(&live->lock);
    rj_builder_printf(out, "brokerId=0\nbrokerRole=ASYNC_MASTER\n");
}

/* Reports "KEY `verb` VALUE`rest`", with the value that `config` has. */
static void report_key(enum rj_level level, const struct rj_key *key, const char *verb,
                       const struct rj_config *config, const char *rest)
{
    struct rj_builder value = rj_builder_growing();
    rj_value_put(&key->rules, rj_key_field(key, config), &value);
    rj_report(level, "%s.%s %s %.*s%s", key->section, key->name, verb,
              RJ_SLICE_ARGS(rj_builder_slice(&value)), rest);
    rj_builder_fini(&value);
}

static void adopt_trial(struct rj_live_config *live, bool remote)
{
    for (const struct rj_reloader *part = live->parts; part < live->parts + live->part_count;
         part++) {
        if (!remote || part->prepare == NULL) {
            part->apply(part->context, &live->trial, &live->plan);
        }
    }
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        if (!rj_key_agrees(key, &live->running, &live->trial)) {
            report_key(RJ_INFO, key, "is now", &live->trial,
                       remote ? ", at a client's request, until the broker stops" : "");
        }
    }
    live->running = live->trial;
    live->service.change_count++;
}

static enum rj_err refuse_remote(struct rj_slice name, const struct rj_key *key,
                                 struct rj_builder *problem)
{
    const char *cause = "has no meaning here";
    if (key != NULL) {
        cause = key->rules.live == RJ_LIVE_FILE ? "is changed in the config file, and by SIGHUP"
                                                : "cannot be changed while the broker runs";
    }
    rj_builder_printf(problem, "\"%.*s\" %s; a client can change only these:",
                      RJ_SLICE_ARGS(rj_text_echo(name)), cause);
    for (const struct rj_key *each = rj_keys.begin; each < rj_keys.end; each++) {
        if (each->rules.live == RJ_LIVE_REMOTE) {
            rj_builder_printf(problem, " %s.%s", each->section, each->name);
        }
    }
    return RJ_ERR_DENIED;
}

static enum rj_err set_remotely(struct rj_config *config, struct rj_slice lines,
                                struct rj_builder *problem)
{
    struct rj_properties_reader reader = rj_properties_reader_over(lines);
    enum rj_err err = RJ_OK;
    while (err == RJ_OK && rj_properties_reader_next(&reader)) {
        struct rj_slice alias;
        const struct rj_key *key = rj_key_find(reader.key, &alias);
        if (key == NULL || key->rules.live != RJ_LIVE_REMOTE) {
            err = refuse_remote(reader.key, key, problem);
        } else if (reader.value.len == 0) {
            reader.problem = "a key has no value";
            break;
        } else {
            err = rj_config_set(config, reader.key, reader.value, NULL, 0);
        }
    }
    if (reader.problem != NULL) {
        rj_builder_printf(problem, "line %u: %s", reader.line, reader.problem);
        err = RJ_ERR_INVALID;
    }
    rj_properties_reader_fini(&reader);
    return err;
}

static enum rj_err change(struct rj_config_service *service, struct rj_slice lines,
                          struct rj_builder *problem)
{
    if (lines.len > RJ_CONFIG_REQUEST_BYTES) {
        rj_builder_printf(problem, "a change can be at most %d bytes", RJ_CONFIG_REQUEST_BYTES);
        return RJ_ERR_INVALID;
    }
    struct rj_live_config *live = live_of(service);
    (void)pthread_mutex_lock(&live->lock);
    live->trial = live->running;
    rj_origin_divert(problem);
    enum rj_err err = set_remotely(&live->trial, lines, problem);
    if (err == RJ_OK) {
        err = rj_plan_make(&live->trial, &live->host, &live->plan);
    }
    rj_origin_divert(NULL);
    if (err == RJ_OK) {
        adopt_trial(live, true);
    }
    (void)pthread_mutex_unlock(&live->lock);
    return err;
}

static enum rj_err try_live_keys(struct rj_live_config *live, const struct rj_config *next)
{
    live->trial = live->running;
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        if (key->rules.live != RJ_LIVE_NEVER && !rj_key_agrees(key, &live->read, next)) {
            memcpy(rj_key_field(key, &live->trial), rj_key_field(key, next), key->field_bytes);
            *rj_key_origin(key, &live->trial) = *rj_key_origin(key, next);
        }
    }
    struct rj_builder problem = rj_builder_growing();
    rj_origin_divert(&problem);
    enum rj_err err = rj_plan_make(&live->trial, &live->host, &live->plan);
    rj_origin_divert(NULL);
    if (problem.len > 0) {
        rj_report(RJ_ERROR, "%.*s (among the keys that keep their values until a restart)",
                  RJ_SLICE_ARGS(rj_builder_slice(&problem)));
    }
    rj_builder_fini(&problem);
    return err;
}

static enum rj_err prepare_parts(struct rj_live_config *live)
{
    for (unsigned i = 0; i < live->part_count; i++) {
        const struct rj_reloader *part = &live->parts[i];
        enum rj_err err =
            part->prepare != NULL ? part->prepare(part->context, &live->trial, &live->plan) : RJ_OK;
        if (err != RJ_OK) {
            while (part-- > live->parts) {
                if (part->discard != NULL) {
                    part->discard(part->context);
                }
            }
            return err;
        }
    }
    return RJ_OK;
}

static bool listeners_agree(const struct rj_config *one, const struct rj_config *other)
{
    bool agree = one->listener_count == other->listener_count;
    for (unsigned i = 0; agree && i < one->listener_count; i++) {
        agree = strcmp(one->listeners[i].name, other->listeners[i].name) == 0;
        for (const struct rj_key *key = rj_listener_keys.begin; key < rj_listener_keys.end; key++) {
            agree = agree && rj_key_agrees(key, &one->listeners[i], &other->listeners[i]);
        }
    }
    return agree;
}

static void report_leftovers(const struct rj_config *running, const struct rj_config *next)
{
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        if (!rj_key_agrees(key, running, next)) {
            report_key(RJ_WARNING, key, "stays", running,
                       key->rules.live == RJ_LIVE_NEVER ? " until a restart"
                                                        : ", as a client set it");
        }
    }
    if (!listeners_agree(running, next)) {
        rj_report(RJ_WARNING, "the [listener.NAME] sections stay as they were until a restart");
    }
}

enum rj_err rj_live_config_reload(struct rj_live_config *live, const struct rj_config *next)
{
    (void)pthread_mutex_lock(&live->lock);
    /* A file with which the broker would not start is refused, whichever key is at fault. */
    enum rj_err err = rj_plan_make(next, &live->host, &live->plan);
    if (err == RJ_OK && (err = try_live_keys(live, next)) == RJ_OK &&
        (err = prepare_parts(live)) == RJ_OK) {
        adopt_trial(live, false);
        live->read = *next;
        report_leftovers(&live->running, next);
    }
    (void)pthread_mutex_unlock(&live->lock);
    return err;
}

struct rj_live_config *rj_live_config_create(const struct rj_config *config,
                                             const struct rj_host *host)
{
    struct rj_live_config *live = calloc(1, sizeof *live);
    if (live == NULL) {
        return NULL;
    }
    live->service.list = list;
    live->service.change = change;
    live->host = *host;
    live->running = *config;
    live->read = *config;
    (void)pthread_mutex_init(&live->lock, NULL);
    return live;
}

void rj_live_config_destroy(struct rj_live_config *live)
{
    if (live != NULL) {
        (void)pthread_mutex_destroy(&live->lock);
        free(live);
    }
}

void rj_live_config_join(struct rj_live_config *live, struct rj_reloader part)
{
    (void)pthread_mutex_lock(&live->lock);
    RJ_ASSERT(live->part_count < RJ_MAX_RELOADERS);
    live->parts[live->part_count++] = part;
    (void)pthread_mutex_unlock(&live->lock);
}

struct rj_config_service *rj_live_config_service(struct rj_live_config *live)
{
    return &live->service;
}
