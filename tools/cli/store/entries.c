#include "tools/cli/store/entries.h"

#include <inttypes.h>

#include "codec/rocketmq/record.h"
#include "store/catalog/catalog.h"
#include "store/queue/queue.h"
#include "tools/cli/output/message.h"

typedef void describe_fn(const struct rj_entry_view *view, const struct rj_entry *entry,
                         json_t *out);

static const char *id_text(uint64_t id)
{
    return rj_scratch_format("%" PRIu64, id);
}

static void put_name(const struct rj_entry_view *view, json_t *out, const char *member, uint64_t id)
{
    json_t *name = json_object_get(view->names, id_text(id));
    if (name != NULL) {
        rj_doc_put(out, member, name);
    } else {
        rj_doc_put_number(out, rj_scratch_format("%s_id", member), (int64_t)id);
    }
}

static void put_queue(const struct rj_entry_view *view, json_t *out, uint64_t key)
{
    put_name(view, out, "topic", rj_key_topic(key));
    rj_doc_put_number(out, "queue", rj_key_number(key));
}

static void put_record(const struct rj_entry_view *view, json_t *out, struct rj_slice payload)
{
    struct rj_record record;
    if (rj_record_decode(&payload, &record, NULL) != RJ_OK) {
        return;
    }
    (void)json_object_del(out, "topic_id");
    rj_doc_put_bytes(out, "topic", record.topic);
    struct rj_known_properties known;
    rj_properties_scan(record.properties, &known);
    rj_doc_put_bytes(out, "id", rj_properties_get(&known, RJ_PROPERTY_UNIQ_KEY));
    if (view->bodies) {
        json_t *properties = rj_doc_put_object(out, "properties");
        for (struct rj_slice name, value; rj_properties_next(&record.properties, &name, &value);) {
            rj_doc_put_bytes(properties, rj_scratch_text(name), value);
        }
        if (record.sys_flag & RJ_SYS_FLAG_COMPRESSED) {
            rj_doc_put_flag(out, "compressed", true);
        }
        rj_message_put_body(out, record.body);
    }
}

static void describe_place(const struct rj_entry_view *view, const struct rj_entry *entry,
                           json_t *out)
{
    put_queue(view, out, entry->key);
    rj_doc_put_number(out, "offset", (int64_t)entry->offset);
    if (entry->count > 1) {
        rj_doc_put_number(out, "count", entry->count);
    }
}

static void describe_stored(const struct rj_entry_view *view, const struct rj_entry *entry,
                            json_t *out)
{
    describe_place(view, entry, out);
    rj_doc_put_number(out, "stored_at_ms", (int64_t)entry->time_ms);
}

static void describe_record(const struct rj_entry_view *view, const struct rj_entry *entry,
                            json_t *out)
{
    describe_stored(view, entry, out);
    put_record(view, out, entry->payload);
}

static void describe_timer(const struct rj_entry_view *view, const struct rj_entry *entry,
                           json_t *out)
{
    struct rj_cursor cur = rj_cursor_over(entry->payload);
    put_queue(view, out, rj_cursor_le64(&cur));
    (void)rj_cursor_take(&cur, 16); /* Its id, and when it is due in running time. */
    rj_doc_put_number(out, "due_at_ms", (int64_t)rj_cursor_le64(&cur));
    (void)rj_cursor_le32(&cur);
    if (rj_cursor_le32(&cur) == RJ_ENTRY_RECORD) {
        put_record(view, out, cur.rest);
    }
}

static void describe_half(const struct rj_entry_view *view, const struct rj_entry *entry,
                          json_t *out)
{
    if (entry->payload.len == 0) {
        rj_doc_put_number(out, "marks_position", (int64_t)entry->time_ms);
        return;
    }
    struct rj_cursor cur = rj_cursor_over(entry->payload);
    put_queue(view, out, rj_cursor_le64(&cur));
    (void)rj_cursor_le64(&cur);
    rj_doc_put_number(out, "stored_at_ms", (int64_t)entry->time_ms);
    put_record(view, out, cur.rest);
}

static void describe_progress(const struct rj_entry_view *view, const struct rj_entry *entry,
                              json_t *out)
{
    struct rj_cursor cur = rj_cursor_over(entry->payload);
    put_name(view, out, "group", rj_cursor_le64(&cur));
    describe_place(view, entry, out);
}

static void describe_object(const struct rj_entry_view *view, const struct rj_entry *entry,
                            json_t *out)
{
    struct rj_definition is;
    if (rj_definition_decode(entry->payload, &is) != RJ_OK) {
        return;
    }
    rj_doc_put_number(out, "object_id", (int64_t)entry->key);
    if (entry->tag == RJ_OBJECT_DELETED) {
        rj_doc_put_flag(out, "deleted", true);
    }
    struct rj_cursor name = rj_cursor_over(is.name);
    if (is.kind == RJ_TOPIC) {
        rj_doc_put_bytes(out, "topic", is.name);
        rj_doc_put_number(out, "read_queues", (int64_t)is.topic.read_queues);
        rj_doc_put_number(out, "write_queues", (int64_t)is.topic.write_queues);
        rj_doc_put_number(out, "perm", (int64_t)is.topic.perm);
    } else if (is.kind == RJ_GROUP) {
        rj_doc_put_bytes(out, "group", is.name);
    } else if (is.kind == RJ_SUBSCRIPTION) {
        put_name(view, out, "subscriber", rj_cursor_le64(&name));
        rj_doc_put_bytes(out, "topic", name.rest);
    } else {
        /* An account's text holds its secret, so of any other object only the name is shown. */
        rj_doc_put_bytes(out, is.kind == RJ_ACCOUNT ? "account" : "name", is.name);
    }
}

static void describe_mark(const struct rj_entry_view *view, const struct rj_entry *entry,
                          json_t *out)
{
    (void)view;
    rj_doc_put_number(out, "before_position", (int64_t)entry->offset);
}

static const struct kind {
    const char *name;
    describe_fn *describe; /* May be NULL. */
} kinds[] = {
    [RJ_ENTRY_RECORD] = {"record", describe_record},
    [RJ_ENTRY_TIMER] = {"timer", describe_timer},
    [RJ_ENTRY_PAGE] = {"page", describe_place},
    [RJ_ENTRY_QUEUE] = {"queue", describe_place},
    [RJ_ENTRY_PROGRESS] = {"progress", describe_progress},
    [RJ_ENTRY_OBJECT] = {"object", describe_object},
    [RJ_ENTRY_TRIM] = {"trim", describe_mark},
    [RJ_ENTRY_RECALLS] = {"recalls", NULL},
    [RJ_ENTRY_HALF] = {"half", describe_half},
    [RJ_ENTRY_LEASES] = {"leases", describe_progress},
    [RJ_ENTRY_BATCH] = {"batch", describe_stored},
    [RJ_ENTRY_PRODUCER] = {"producer", NULL},
    [RJ_ENTRY_PADDING] = {"padding", NULL},
    [RJ_ENTRY_ECHO] = {"echo", NULL}, /* It copies accounts too. */
    [RJ_ENTRY_REPAIR] = {"repair", describe_mark},
};

static struct kind kind_of(size_t number)
{
    return number < RJ_COUNT_OF(kinds) && kinds[number].name != NULL
               ? kinds[number]
               : (struct kind){"unknown", NULL};
}

const char *rj_entries_kind_name(enum rj_entry_kind kind)
{
    return kind_of(kind).name;
}

int rj_entries_kind_named(const char *name)
{
    int number = RJ_COUNT_OF(kinds) - 1;
    while (number >= 0 &&
           (kinds[number].name == NULL || strcasecmp(kinds[number].name, name) != 0)) {
        number--;
    }
    return number;
}

const char *rj_entries_kind_names(void)
{
    struct rj_builder names = rj_builder_growing();
    for (size_t i = 0; i < RJ_COUNT_OF(kinds); i++) {
        if (kinds[i].name != NULL) {
            rj_builder_printf(&names, "%s%s", names.len > 0 ? ", " : "", kinds[i].name);
        }
    }
    return rj_scratch_finish(&names);
}

void rj_entries_learn(struct rj_entry_view *view, const struct rj_entry *entry)
{
    struct rj_definition is;
    if (entry->kind == RJ_ENTRY_OBJECT && rj_definition_decode(entry->payload, &is) == RJ_OK &&
        (is.kind == RJ_TOPIC || is.kind == RJ_GROUP)) {
        rj_doc_put_bytes(view->names, id_text(entry->key), is.name);
    }
}

json_t *rj_entries_describe(const struct rj_entry_view *view, const struct rj_entry *entry)
{
    struct kind kind = kind_of(entry->kind);
    json_t *out = rj_doc_object();
    rj_doc_put_number(out, "position", (int64_t)entry->position);
    rj_doc_put_text(out, "kind", kind.name);
    rj_doc_put_number(out, "size_bytes", (int64_t)entry->payload.len);
    if (kind.describe != NULL) {
        kind.describe(view, entry, out);
    }
    return out;
}
