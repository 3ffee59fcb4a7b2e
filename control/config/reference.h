/* Describes every key, from the table. */
#pragma once
#include "codec/base/builder.h"

/* The end of docs/configuration.md. */
void rj_reference_put_markdown(struct rj_builder *out);
/* The manual page ramjet.conf(5). */
void rj_reference_put_manual(struct rj_builder *out);
/* A config file in which every key is a comment, at its default. */
void rj_reference_put_sample(struct rj_builder *out);
