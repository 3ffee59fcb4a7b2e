/* Reads the JSON of RocketMQ's replies, in which a key may be a bare number or an object. */
#pragma once
#include "tools/cli/output/document.h"

/* Such keys become texts that hold their JSON. Scratch memory, or NULL if `text` is malformed. */
json_t *rj_dialect_parse(struct rj_slice text);
