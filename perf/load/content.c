#include "perf/load/content.h"

#include "codec/base/assert.h"
#include "codec/base/random.h"

#define PLAIN_VALUE "eu-west-order-1234567890"
/* As long as the other. JSON escapes its quotes and backslashes, STOMP its colons and backslashes,
 * and one letter takes two bytes. */
#define ESCAPED_VALUE "{\"at\":\"C:\\Z\xc3\xbcrich\\1234\"}"

static_assert(sizeof PLAIN_VALUE == sizeof ESCAPED_VALUE, "only the escapes differ");

void rj_content_fill(uint8_t *to, size_t bytes, uint64_t seed)
{
    struct rj_random random = {seed};
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = rj_random_next(&random);
        memcpy(to + at, &word, rj_min(sizeof word, bytes - at));
    }
}

struct rj_content_property rj_content_property(const struct rj_load_options *options, size_t index)
{
    struct rj_content_property property = {.value = options->escaped ? ESCAPED_VALUE : PLAIN_VALUE};
    (void)snprintf(property.name, sizeof property.name, "field%zu", index);
    return property;
}
