/* The shared objects of hooks.load, from dlopen to dlclose. Thread: the main one. Failures are
 * reported. */
#pragma once
#include "control/config/config.h"
#include "control/hooks/ramjet_hook.h"
#include "store/base/counter.h"

#define RJ_MAX_PLUGINS 8
#define RJ_PLUGIN_EVENTS 16
#define RJ_PLUGIN_NAME_BYTES 64

/* One thread's counts for one plug-in. */
struct rj_plugin_counts {
    struct rj_counter events[RJ_PLUGIN_EVENTS];
    struct rj_counter refused_requests;
    struct rj_counter refused_replies;
} RJ_CACHE_ALIGNED;

struct rj_plugin {
    void *library; /* NULL if the hook is part of this program. */
    const struct ramjet_hook *hook;
    char argument[RJ_TEXT_BYTES];
    bool open;
    void *state;
    unsigned event_count;
    char events[RJ_PLUGIN_EVENTS][RJ_PLUGIN_NAME_BYTES];
    struct rj_plugin_counts *counts; /* By thread. */
};

/* It starts zeroed. */
struct rj_plugins {
    unsigned count;
    unsigned thread_count;
    struct rj_plugin items[RJ_MAX_PLUGINS];
};

/* Loads and checks them, and calls none of their functions. */
RJ_MUST_USE enum rj_err rj_plugins_load(struct rj_plugins *plugins, const struct rj_config *config);
/* `thread_count` is that of the I/O roles and the dispatchers together. */
RJ_MUST_USE enum rj_err rj_plugins_open(struct rj_plugins *plugins, unsigned thread_count);
/* Closes and unloads them, however far the other two came. */
void rj_plugins_fini(struct rj_plugins *plugins);

/* Any thread, while they are open. */
void rj_plugins_collect(const struct rj_plugins *plugins, struct rj_sample_sink *sink);
