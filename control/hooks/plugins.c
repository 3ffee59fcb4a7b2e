#include "control/hooks/plugins.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/config/text.h"

struct setup {
    struct ramjet_hook_setup shown;
    struct rj_plugin *plugin;
};

static bool is_name(const char *text)
{
    return text != NULL && strlen(text) < RJ_PLUGIN_NAME_BYTES &&
           rj_text_is_name(rj_slice_of_text(text), "_-.");
}

/* NULL if the last of `plugins` can be used. */
static const char *find_fault(const struct rj_plugins *plugins)
{
    const struct ramjet_hook *hook = plugins->items[plugins->count - 1].hook;
    if (hook == NULL) {
        return "does not define `const struct ramjet_hook ramjet_hook`";
    }
    if (hook->version == 0) {
        return "does not set its version to RAMJET_HOOK_VERSION";
    }
    if (hook->version > RAMJET_HOOK_VERSION) {
        return "was built for a later broker; build it with this one's ramjet_hook.h";
    }
    if (!is_name(hook->name)) {
        return "needs a name of 1 to 63 ASCII letters, digits, _, - and dots";
    }
    for (unsigned i = 0; i + 1 < plugins->count; i++) {
        if (strcmp(plugins->items[i].hook->name, hook->name) == 0) {
            return "has the name of an earlier hook";
        }
    }
    return NULL;
}

static enum rj_err load_one(struct rj_plugins *plugins, struct rj_slice entry,
                            const struct rj_origin *origin)
{
    if (plugins->count == RJ_MAX_PLUGINS) {
        rj_origin_report(origin, RJ_ERROR, "there can be at most %d hooks", RJ_MAX_PLUGINS);
        return RJ_ERR_INVALID;
    }
    /* Without a slash, dlopen would search the system's libraries. */
    struct rj_slice file = rj_text_take(&entry, " ");
    char path[RJ_TEXT_BYTES + sizeof "./"];
    (void)snprintf(path, sizeof path, "%s%.*s", memchr(file.data, '/', file.len) ? "" : "./",
                   RJ_SLICE_ARGS(file));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        rj_origin_report(origin, RJ_ERROR, "%s", dlerror());
        return RJ_ERR_INVALID;
    }
    struct rj_plugin *plugin = &plugins->items[plugins->count++];
    *plugin = (struct rj_plugin){.library = library, .hook = dlsym(library, "ramjet_hook")};
    (void)snprintf(plugin->argument, sizeof plugin->argument, "%.*s",
                   RJ_SLICE_ARGS(rj_text_trim(entry)));
    const char *fault = find_fault(plugins);
    if (fault != NULL) {
        rj_origin_report(origin, RJ_ERROR, "%s %s", path, fault);
        return RJ_ERR_INVALID;
    }
    return RJ_OK;
}

enum rj_err rj_plugins_load(struct rj_plugins *plugins, const struct rj_config *config)
{
    enum rj_err err = RJ_OK;
    for (struct rj_slice rest = rj_slice_of_text(config->hooks_load);
         err == RJ_OK && rest.len > 0;) {
        struct rj_slice entry = rj_text_take(&rest, ",");
        err = entry.len > 0 ? load_one(plugins, entry, &config->at.hooks_load) : RJ_OK;
    }
    return err;
}

static int add_counter(const struct ramjet_hook_setup *shown, const char *event)
{
    struct rj_plugin *plugin = ((const struct setup *)shown)->plugin;
    if (plugin->event_count == RJ_PLUGIN_EVENTS || !is_name(event)) {
        return -1;
    }
    for (unsigned i = 0; i < plugin->event_count; i++) {
        if (strcmp(plugin->events[i], event) == 0) {
            return -1;
        }
    }
    (void)snprintf(plugin->events[plugin->event_count], RJ_PLUGIN_NAME_BYTES, "%s", event);
    return (int)plugin->event_count++;
}

static enum rj_err open_one(struct rj_plugin *plugin, unsigned thread_count)
{
    size_t bytes = thread_count * sizeof *plugin->counts;
    const char *reason = NULL;
    if ((plugin->counts = aligned_alloc(RJ_CACHE_LINE_BYTES, bytes)) == NULL) {
        reason = rj_err_text(RJ_ERR_NO_MEMORY);
    } else {
        memset(plugin->counts, 0, bytes);
        struct setup setup = {{plugin->argument, thread_count, add_counter}, plugin};
        reason =
            plugin->hook->open != NULL ? plugin->hook->open(&setup.shown, &plugin->state) : NULL;
    }
    if (reason != NULL) {
        rj_report(RJ_ERROR, "the hook %s cannot start: %s", plugin->hook->name, reason);
        return RJ_ERR_INVALID;
    }
    plugin->open = true;
    rj_report(RJ_INFO, "the hook %s sees every request", plugin->hook->name);
    return RJ_OK;
}

enum rj_err rj_plugins_open(struct rj_plugins *plugins, unsigned thread_count)
{
    enum rj_err err = RJ_OK;
    plugins->thread_count = thread_count;
    for (unsigned i = 0; err == RJ_OK && i < plugins->count; i++) {
        err = open_one(&plugins->items[i], thread_count);
    }
    return err;
}

void rj_plugins_fini(struct rj_plugins *plugins)
{
    while (plugins->count > 0) {
        struct rj_plugin *plugin = &plugins->items[--plugins->count];
        if (plugin->open && plugin->hook->close != NULL) {
            plugin->hook->close(plugin->state);
        }
        free(plugin->counts);
        if (plugin->library != NULL) {
            (void)dlclose(plugin->library);
        }
    }
}

static void put_sum(const struct rj_plugins *plugins, const struct rj_plugin *plugin,
                    size_t counter_at, struct rj_sample sample, struct rj_sample_sink *sink)
{
    uint64_t sum = 0;
    for (unsigned thread = 0; thread < plugins->thread_count; thread++) {
        sum += rj_counter_read((const void *)((const char *)&plugin->counts[thread] + counter_at));
    }
    sample.labels[1] = sample.labels[0];
    sample.labels[0] = (struct rj_label){"hook", plugin->hook->name};
    sample.value = (double)sum;
    sink->take(sink, &sample);
}

void rj_plugins_collect(const struct rj_plugins *plugins, struct rj_sample_sink *sink)
{
    const struct rj_plugin *end = plugins->items + plugins->count;
    struct rj_sample sample = {.name = "ramjet_hook_events_total", .help = "What hooks count."};
    for (const struct rj_plugin *plugin = plugins->items; plugin < end; plugin++) {
        for (unsigned i = 0; i < plugin->event_count; i++) {
            sample.labels[0] = (struct rj_label){"event", plugin->events[i]};
            put_sum(plugins, plugin,
                    offsetof(struct rj_plugin_counts, events) + i * sizeof(struct rj_counter),
                    sample, sink);
        }
    }
    sample = (struct rj_sample){.name = "ramjet_hook_refusals_total",
                                .help = "Requests and replies that hooks refused."};
    for (const struct rj_plugin *plugin = plugins->items; plugin < end; plugin++) {
        sample.labels[0] = (struct rj_label){"step", "request"};
        put_sum(plugins, plugin, offsetof(struct rj_plugin_counts, refused_requests), sample, sink);
        sample.labels[0] = (struct rj_label){"step", "reply"};
        put_sum(plugins, plugin, offsetof(struct rj_plugin_counts, refused_replies), sample, sink);
    }
}
