#include "tools/cli/output/document.h"

#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/output/outcome.h"

static json_t *scratch;

void *rj_scratch_need(void *pointer)
{
    if (pointer == NULL) {
        (void)fputs("ramjet: out of memory\n", stderr);
        exit(RJ_EXIT_FAILED);
    }
    return pointer;
}

static void put_new(json_t *parent, const char *name, json_t *value)
{
    int result = name != NULL ? json_object_set_new_nocheck(parent, name, value)
                              : json_array_append_new(parent, value);
    (void)rj_scratch_need(result == 0 ? parent : NULL);
}

json_t *rj_scratch_keep(json_t *value)
{
    if (value != NULL) {
        scratch = scratch != NULL ? scratch : json_array();
        put_new(scratch, NULL, value);
    }
    return value;
}

void rj_scratch_release(void)
{
    json_decref(scratch);
    scratch = NULL;
}

json_t *rj_doc_object(void)
{
    return rj_scratch_keep(rj_scratch_need(json_object()));
}

json_t *rj_doc_array(void)
{
    return rj_scratch_keep(rj_scratch_need(json_array()));
}

static json_t *text_of(struct rj_slice bytes)
{
    const char *data = bytes.len > 0 ? (const char *)bytes.data : "";
    return rj_scratch_need(json_stringn_nocheck(data, bytes.len));
}

const char *rj_scratch_text(struct rj_slice text)
{
    return json_string_value(rj_scratch_keep(text_of(text)));
}

const char *rj_scratch_finish(struct rj_builder *text)
{
    (void)rj_scratch_need(text->failed ? NULL : text);
    const char *kept = rj_scratch_text(rj_builder_slice(text));
    rj_builder_fini(text);
    return kept;
}

const char *rj_scratch_vformat(const char *format, va_list args)
{
    char *text = NULL;
    text = rj_scratch_need(vasprintf(&text, format, args) >= 0 ? text : NULL);
    const char *kept = rj_scratch_text(rj_slice_of_text(text));
    free(text);
    return kept;
}

const char *rj_scratch_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = rj_scratch_vformat(format, args);
    va_end(args);
    return text;
}

void rj_doc_put(json_t *parent, const char *name, json_t *value)
{
    put_new(parent, name, value != NULL ? json_incref(value) : json_null());
}

void rj_doc_put_bytes(json_t *parent, const char *name, struct rj_slice bytes)
{
    put_new(parent, name, text_of(bytes));
}

void rj_doc_put_text(json_t *parent, const char *name, const char *text)
{
    put_new(parent, name, text != NULL ? text_of(rj_slice_of_text(text)) : json_null());
}

void rj_doc_put_number(json_t *parent, const char *name, int64_t number)
{
    put_new(parent, name, json_integer(number));
}

void rj_doc_put_real(json_t *parent, const char *name, double number)
{
    put_new(parent, name, __builtin_isfinite(number) ? json_real(number) : json_null());
}

void rj_doc_put_flag(json_t *parent, const char *name, bool flag)
{
    put_new(parent, name, json_boolean(flag));
}

json_t *rj_doc_put_object(json_t *parent, const char *name)
{
    json_t *child = json_object();
    put_new(parent, name, child);
    return child;
}

json_t *rj_doc_put_array(json_t *parent, const char *name)
{
    json_t *child = json_array();
    put_new(parent, name, child);
    return child;
}

const char *rj_doc_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text != NULL ? text : "";
}

int64_t rj_doc_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_string(value) ? strtoll(json_string_value(value), NULL, 10)
                                 : json_integer_value(value);
}

double rj_doc_real(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_string(value) ? strtod(json_string_value(value), NULL)
                                 : json_number_value(value);
}

bool rj_doc_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

struct rj_slice rj_doc_bytes(const json_t *value)
{
    return rj_slice_of(json_string_value(value), json_string_length(value));
}

void rj_doc_add(json_t *object, const char *name, int64_t amount)
{
    rj_doc_put_number(object, name,
                      (int64_t)((uint64_t)rj_doc_number(object, name) + (uint64_t)amount));
}

json_t *rj_doc_row(json_t *index, const char *label, const char *name)
{
    json_t *row = json_object_get(index, name);
    if (row == NULL) {
        row = rj_doc_put_object(index, name);
        rj_doc_put_text(row, label, name);
    }
    return row;
}

void rj_doc_include(json_t *object, const char *name, const char *text)
{
    json_t *list = json_object_get(object, name);
    list = list != NULL ? list : rj_doc_put_array(object, name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (rj_slice_equal(rj_doc_bytes(json_array_get(list, i)), rj_slice_of_text(text))) {
            return;
        }
    }
    rj_doc_put_text(list, NULL, text);
}

static int compare_rows(const void *left, const void *right, void *keys)
{
    int order = 0;
    for (struct rj_slice rest = rj_slice_of_text(keys); order == 0 && rest.len > 0;) {
        struct rj_slice key = rj_slice_cut(&rest, ' ');
        bool descends = key.data[0] == '-';
        key = rj_slice_after(key, descends);
        const json_t *a = json_object_getn(*(json_t *const *)left, (const char *)key.data, key.len);
        const json_t *b =
            json_object_getn(*(json_t *const *)right, (const char *)key.data, key.len);
        double x = json_number_value(a);
        double y = json_number_value(b);
        order = x != y ? (x > y) - (x < y) : rj_slice_compare(rj_doc_bytes(a), rj_doc_bytes(b));
        order = descends ? -order : order;
    }
    return order;
}

json_t *rj_doc_sorted(json_t *rows, const char *keys)
{
    json_t **items =
        rj_scratch_need(calloc(json_array_size(rows) + json_object_size(rows) + 1, sizeof *items));
    size_t count = 0;
    for (; count < json_array_size(rows); count++) {
        items[count] = json_array_get(rows, count);
    }
    for (void *at = json_object_iter(rows); at != NULL; at = json_object_iter_next(rows, at)) {
        items[count++] = json_object_iter_value(at);
    }
    qsort_r(items, count, sizeof *items, compare_rows, (void *)keys);
    json_t *sorted = rj_doc_array();
    for (size_t i = 0; i < count; i++) {
        rj_doc_put(sorted, NULL, items[i]);
    }
    free(items);
    return sorted;
}
