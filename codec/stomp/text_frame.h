/* STOMP frames for a carrier that takes only text. */
#pragma once
#include "codec/base/builder.h"

/* Adds a whole frame as valid UTF-8. A body that is not goes in base64, and the frame says so in
 * `content-transfer-encoding`. In headers, each stray byte becomes a question mark. */
void rj_stomp_put_as_text(struct rj_builder *out, struct rj_slice frame);
