/* `ramjet store dump`: a line for each entry of the log. */
#include <inttypes.h>

#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/store/entries.h"
#include "tools/cli/store/walk.h"
#include "tools/cli/usage/args.h"

struct dump {
    struct rj_walk walk;
    struct rj_entry_view view;
    const char *topic;
    uint64_t start;
    int64_t left;
    bool unwanted[UINT8_MAX + 1];
};

static bool learn(struct rj_walk *walk, const struct rj_entry *entry)
{
    rj_entries_learn(&RJ_CONTAINER_OF(walk, struct dump, walk)->view, entry);
    return true;
}

static void put_line(struct rj_builder *out, json_t *described)
{
    rj_builder_printf(out, "%12" PRId64 "  %-8s", rj_doc_number(described, "position"),
                      rj_doc_text(described, "kind"));
    (void)json_object_del(described, "position");
    (void)json_object_del(described, "kind");
    const char *name;
    json_t *value;
    json_object_foreach (described, name, value) {
        const char *time = strstr(name, "_at_ms");
        rj_builder_u8(out, ' ');
        rj_builder_put(out, rj_slice_of(name, time != NULL ? (size_t)(time - name) : strlen(name)));
        rj_builder_u8(out, '=');
        if (time != NULL) {
            rj_builder_printf(out, "\"%s\"", rj_text_time(json_integer_value(value)));
        } else {
            rj_show_put_json_line(out, value);
            out->len--;
        }
    }
    rj_builder_u8(out, '\n');
}

static bool print(struct rj_walk *walk, const struct rj_entry *entry)
{
    struct dump *dump = RJ_CONTAINER_OF(walk, struct dump, walk);
    rj_entries_learn(&dump->view, entry);
    if (entry->position >= dump->start && !dump->unwanted[(uint8_t)entry->kind] && dump->left > 0) {
        json_t *described = rj_entries_describe(&dump->view, entry);
        if (dump->topic == NULL || strcmp(dump->topic, rj_doc_text(described, "topic")) == 0) {
            (rj_show_is_json() ? rj_show_put_json_line : put_line)(rj_show_buffer(), described);
            dump->left--;
        }
        rj_scratch_release();
    }
    return dump->left > 0 && rj_show_pace();
}

static enum rj_exit choose_kinds(struct dump *dump, const struct rj_args *args)
{
    memset(dump->unwanted, rj_args_has(args, RJ_OPT_KIND), sizeof dump->unwanted);
    const char *name;
    for (size_t i = 0; (name = rj_args_nth(args, RJ_OPT_KIND, i)) != NULL; i++) {
        int kind = rj_entries_kind_named(name);
        if (kind < 0) {
            return rj_args_refuse(args, "--kind takes one of %s, not \"%s\"",
                                  rj_entries_kind_names(), name);
        }
        dump->unwanted[kind] = false;
    }
    return RJ_EXIT_OK;
}

enum rj_exit rj_run_store_dump(const struct rj_args *args)
{
    struct dump dump = {
        .walk = {.visit = learn, .label = "Reading"},
        .view.bodies = rj_args_has(args, RJ_OPT_BODIES),
        .topic = rj_args_text(args, RJ_OPT_TOPIC),
        .start = (uint64_t)rj_args_number(args, RJ_OPT_START, 0),
        .left = rj_args_number(args, RJ_OPT_ENTRIES, INT64_MAX),
    };
    enum rj_exit status = choose_kinds(&dump, args);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    dump.view.names = rj_scratch_need(json_object());
    if ((status = rj_walk_open(&dump.walk, rj_args_operand(args, 0))) == RJ_EXIT_OK) {
        /* Retention may have moved a name's definition behind the entries that use it. */
        uint64_t reach = 0;
        (void)rj_walk_checkpoint(&dump.walk, "checkpoint", &reach);
        dump.walk.visit = print;
        status = rj_walk_log(&dump.walk, dump.start);
    }
    if (status == RJ_EXIT_OK && json_array_size(dump.walk.damage) > 0) {
        status =
            rj_cli_fail(RJ_EXIT_PROBLEMS, "left out %s of the log",
                        rj_text_count((int64_t)json_array_size(dump.walk.damage), "damaged range"));
        rj_cli_hint("`ramjet store verify` lists them.");
    }
    rj_walk_close(&dump.walk);
    json_decref(dump.view.names);
    return status;
}
