/* Reads the syntax of Java's properties files, in which RocketMQ is configured. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/error.h"

struct rj_properties_reader {
    struct rj_slice rest;
    unsigned lines_read;
    struct rj_builder text;

    /* The latest entry, without escapes or the space around it. Valid until the next. */
    struct rj_slice key;
    struct rj_slice value;
    unsigned line;
    const char *problem; /* NULL unless reading has failed. */
};

static inline struct rj_properties_reader rj_properties_reader_over(struct rj_slice text)
{
    return (struct rj_properties_reader){.rest = text, .text = rj_builder_growing()};
}

/* False at the end, and when `problem` is set. */
bool rj_properties_reader_next(struct rj_properties_reader *reader);
void rj_properties_reader_fini(struct rj_properties_reader *reader);
