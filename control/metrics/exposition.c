#include "control/metrics/exposition.h"

#include <math.h>

#include "codec/base/number.h"
#include "codec/base/utf8.h"

static void put_text(struct rj_builder *out, const char *text)
{
    rj_builder_put(out, rj_slice_of_text(text));
}

/* One label that is not UTF-8 would fail the whole scrape, so its high bytes are written as %XX. */
static void put_escaped(struct rj_builder *out, const char *text, bool quoted)
{
    const uint8_t *at = (const uint8_t *)text;
    while (*at >= ' ' && *at < 0x80 && *at != '\\' && *at != '"') {
        at++;
    }
    rj_builder_put(out, rj_slice_of(text, (size_t)(at - (const uint8_t *)text)));
    struct rj_slice rest = rj_slice_of_text((const char *)at);
    bool utf8 = rj_utf8_is_valid(rest);
    for (; *at != '\0'; at++) {
        if (*at == '\\' || *at == '\n' || (*at == '"' && quoted)) {
            rj_builder_u8(out, '\\');
            rj_builder_u8(out, *at == '\n' ? 'n' : *at);
        } else if (*at >= 0x80 && !utf8) {
            rj_builder_printf(out, "%%%02X", *at);
        } else {
            rj_builder_u8(out, *at);
        }
    }
}

static void put_value(struct rj_builder *out, double value)
{
    if (isnan(value)) {
        put_text(out, "NaN");
    } else if (isinf(value)) {
        put_text(out, value > 0 ? "+Inf" : "-Inf");
    } else if (fabs(value) < 1e18 && value == (double)(int64_t)value) {
        rj_builder_decimal(out, (int64_t)value);
    } else {
        /* Counts keep every digit, and fractions show none of their rounding error. */
        rj_builder_printf(out, "%.*g", value > 1e14 ? 20 : 15, value);
    }
}

/* Whether `name` ends with `suffix`, and then takes that off. */
static bool cut_suffix(struct rj_slice *name, const char *suffix)
{
    size_t bytes = strlen(suffix);
    bool ends = name->len > bytes && memcmp(name->data + name->len - bytes, suffix, bytes) == 0;
    name->len -= ends ? bytes : 0;
    return ends;
}

static bool continues_family(const struct rj_exposition *exposition, struct rj_slice name)
{
    if (exposition->in_histogram && !cut_suffix(&name, "_bucket") && !cut_suffix(&name, "_sum")) {
        (void)cut_suffix(&name, "_count");
    }
    return exposition->name_bytes > 0 &&
           rj_slice_equal(name, rj_slice_of(exposition->out->data + exposition->name_at,
                                            exposition->name_bytes));
}

static void start_family(struct rj_exposition *exposition, struct rj_slice name, const char *help)
{
    struct rj_builder *out = exposition->out;
    struct rj_slice stem = name;
    const char *type = cut_suffix(&stem, "_total") ? "counter" : "gauge";
    exposition->in_histogram = cut_suffix(&name, "_bucket");
    put_text(out, "# HELP ");
    exposition->name_at = out->len;
    exposition->name_bytes = name.len;
    rj_builder_printf(out, "%.*s ", RJ_SLICE_ARGS(name));
    put_escaped(out, help, false);
    rj_builder_printf(out, "\n# TYPE %.*s %s\n", RJ_SLICE_ARGS(name),
                      exposition->in_histogram ? "histogram" : type);
}

static void put_labels(struct rj_builder *out, const struct rj_label *labels, bool *opened)
{
    for (size_t i = 0; i < RJ_MAX_LABELS && labels[i].name != NULL; i++) {
        put_text(out, *opened ? "," : "{");
        *opened = true;
        put_text(out, labels[i].name);
        put_text(out, "=\"");
        put_escaped(out, labels[i].value, true);
        put_text(out, "\"");
    }
}

static void take(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct rj_exposition *exposition = RJ_CONTAINER_OF(sink, struct rj_exposition, sink);
    struct rj_builder *out = exposition->out;
    struct rj_slice name = rj_slice_of_text(sample->name);
    if (out->failed) {
        return;
    }
    if (!continues_family(exposition, name)) {
        start_family(exposition, name, sample->help);
    }
    rj_builder_put(out, name);
    bool opened = false;
    if (rj_slice_starts_with(name, RJ_LITERAL("rocketmq_"))) {
        put_labels(out, exposition->node, &opened);
    }
    put_labels(out, sample->labels, &opened);
    put_text(out, opened ? "} " : " ");
    put_value(out, sample->value);
    put_text(out, "\n");
}

void rj_exposition_init(struct rj_exposition *exposition, struct rj_builder *out)
{
    *exposition = (struct rj_exposition){.sink = {take}, .out = out};
}
