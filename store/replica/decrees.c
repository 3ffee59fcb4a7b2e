#include "store/replica/decrees.h"

void rj_decrees_init(struct rj_decrees *decrees)
{
    *decrees = (struct rj_decrees){0};
    (void)pthread_mutex_init(&decrees->lock, NULL);
}

void rj_decrees_fini(struct rj_decrees *decrees)
{
    for (size_t kind = 0; kind < RJ_DECREE_KINDS; kind++) {
        rj_builder_fini(&decrees->of[kind].contents);
    }
    (void)pthread_mutex_destroy(&decrees->lock);
}

void rj_decrees_post(struct rj_decrees *decrees, enum rj_decree_kind kind, uint64_t needs,
                     struct rj_builder *contents)
{
    (void)pthread_mutex_lock(&decrees->lock);
    struct rj_decree old = decrees->of[kind];
    decrees->of[kind] = (struct rj_decree){old.serial + 1, needs, *contents};
    atomic_store(&decrees->serials[kind], old.serial + 1);
    (void)pthread_mutex_unlock(&decrees->lock);
    rj_builder_fini(&old.contents);
    *contents = rj_builder_growing();
}

bool rj_decrees_read(struct rj_decrees *decrees, enum rj_decree_kind kind, uint64_t end,
                     struct rj_decree *held)
{
    if (atomic_load(&decrees->serials[kind]) == held->serial) {
        return false;
    }
    (void)pthread_mutex_lock(&decrees->lock);
    const struct rj_decree *newest = &decrees->of[kind];
    struct rj_decree copy = {newest->serial, newest->needs, rj_builder_growing()};
    if (copy.needs <= end) {
        rj_builder_put(&copy.contents, rj_builder_slice(&newest->contents));
    }
    (void)pthread_mutex_unlock(&decrees->lock);
    bool got = copy.needs <= end && !copy.contents.failed;
    rj_builder_fini(got ? &held->contents : &copy.contents);
    *held = got ? copy : *held;
    return got;
}

enum rj_err rj_decree_gather(struct rj_builder *parts, const struct rj_memo *memo,
                             struct rj_slice part, bool *whole)
{
    if (memo->a >= RJ_DECREE_KINDS || memo->b > RJ_MAX_DECREE_BYTES ||
        parts->len + part.len > memo->b) {
        return RJ_ERR_MALFORMED;
    }
    rj_builder_put(parts, part);
    *whole = parts->len == memo->b;
    return parts->failed ? RJ_ERR_NO_MEMORY : RJ_OK;
}

void rj_decree_post_part(struct rj_decree *decree, enum rj_decree_kind kind, size_t *at,
                         struct rj_wire *wire)
{
    struct rj_slice part = rj_slice_after(rj_builder_slice(&decree->contents), *at);
    part.len = rj_min(part.len, RJ_DECREE_PART_BYTES);
    rj_wire_post(
        wire, (struct rj_memo){RJ_MEMO_DECREE, 0, kind, decree->contents.len, decree->needs}, part);
    *at += part.len;
    if (*at == decree->contents.len) {
        rj_builder_fini(&decree->contents);
        *at = 0;
    }
}
