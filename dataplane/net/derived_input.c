#include "dataplane/net/derived_input.h"

/* Lies at the start of a block, followed by its bytes. */
struct derived {
    struct rj_input input;
    struct rj_input *source;
};

static void recycle(struct rj_input *input)
{
    struct derived *derived = RJ_CONTAINER_OF(input, struct derived, input);
    if (derived->source != NULL) {
        rj_input_release(derived->source);
    }
    rj_block_release(RJ_CONTAINER_OF(derived, struct rj_block, data));
}

struct rj_input *rj_input_derive(struct rj_pool *pool, size_t room_bytes, struct rj_input *source)
{
    struct rj_block *block = rj_pool_overdraw(pool, sizeof(struct derived) + room_bytes);
    if (block == NULL) {
        return NULL;
    }
    if (source != NULL) {
        source->holders++;
    }
    struct derived *derived = (struct derived *)(void *)block->data;
    *derived = (struct derived){
        {.data = (uint8_t *)(derived + 1), .holders = 1, .recycle = recycle}, source};
    return &derived->input;
}
