#include "codec/rocketmq/json_writer.h"

#include "codec/base/number.h"
#include "codec/rocketmq/json_text.h"

static struct rj_builder *begin_value(struct rj_json_writer *json, const char *name)
{
    if (json->after_value) {
        rj_builder_u8(json->out, ',');
    }
    if (name != NULL) {
        rj_json_quote(json->out, rj_slice_of_text(name));
        rj_builder_u8(json->out, ':');
    }
    json->after_value = true;
    return json->out;
}

static void punctuate(struct rj_json_writer *json, uint8_t mark)
{
    rj_builder_u8(json->out, mark);
    json->after_value = mark == '}' || mark == ']';
}

void rj_json_open_object(struct rj_json_writer *json, const char *name)
{
    begin_value(json, name);
    punctuate(json, '{');
}

void rj_json_close_object(struct rj_json_writer *json)
{
    punctuate(json, '}');
}

void rj_json_open_array(struct rj_json_writer *json, const char *name)
{
    begin_value(json, name);
    punctuate(json, '[');
}

void rj_json_close_array(struct rj_json_writer *json)
{
    punctuate(json, ']');
}

void rj_json_text(struct rj_json_writer *json, const char *name, struct rj_slice value)
{
    rj_json_quote(begin_value(json, name), value);
}

void rj_json_number(struct rj_json_writer *json, const char *name, int64_t value)
{
    rj_builder_decimal(begin_value(json, name), value);
}

void rj_json_bool(struct rj_json_writer *json, const char *name, bool value)
{
    rj_builder_put(begin_value(json, name), value ? RJ_LITERAL("true") : RJ_LITERAL("false"));
}

void rj_json_real(struct rj_json_writer *json, const char *name, double value)
{
    rj_builder_printf(begin_value(json, name), "%.3f", value);
}

void rj_json_raw(struct rj_json_writer *json, const char *name, struct rj_slice value)
{
    rj_builder_put(begin_value(json, name), value);
}

void rj_json_colon(struct rj_json_writer *json)
{
    punctuate(json, ':');
}

void rj_json_key(struct rj_json_writer *json, struct rj_slice key)
{
    rj_json_text(json, NULL, key);
    rj_json_colon(json);
}

void rj_json_number_key(struct rj_json_writer *json, int64_t key)
{
    rj_json_number(json, NULL, key);
    rj_json_colon(json);
}
