/* Which of another protocol's headers can pass as a message's properties. */
#pragma once
#include "codec/base/slice.h"

/* Whether it can be a property's name or value: UTF-8, not empty, and free of separators. */
bool rj_property_is_text(struct rj_slice text);

/* Whether a broker, client or proxy of RocketMQ gives the name a meaning. */
bool rj_property_is_reserved(struct rj_slice name);
