#include "store/replica/parcels.h"

void rj_parcels_init(struct rj_parcels *parcels)
{
    *parcels = (struct rj_parcels){0};
    (void)pthread_mutex_init(&parcels->lock, NULL);
}

void rj_parcels_fini(struct rj_parcels *parcels)
{
    for (size_t kind = 0; kind < RJ_PARCEL_KINDS; kind++) {
        rj_builder_fini(&parcels->of[kind].contents);
    }
    (void)pthread_mutex_destroy(&parcels->lock);
}

void rj_parcels_post(struct rj_parcels *parcels, enum rj_parcel_kind kind, uint64_t needs,
                     struct rj_builder *contents)
{
    (void)pthread_mutex_lock(&parcels->lock);
    struct rj_parcel old = parcels->of[kind];
    parcels->of[kind] = (struct rj_parcel){old.serial + 1, needs, *contents};
    atomic_store(&parcels->serials[kind], old.serial + 1);
    (void)pthread_mutex_unlock(&parcels->lock);
    rj_builder_fini(&old.contents);
    *contents = rj_builder_growing();
}

bool rj_parcels_read(struct rj_parcels *parcels, enum rj_parcel_kind kind, uint64_t end,
                     struct rj_parcel *held)
{
    if (atomic_load(&parcels->serials[kind]) == held->serial) {
        return false;
    }
    (void)pthread_mutex_lock(&parcels->lock);
    const struct rj_parcel *newest = &parcels->of[kind];
    struct rj_parcel copy = {newest->serial, newest->needs, rj_builder_growing()};
    if (copy.needs <= end) {
        rj_builder_put(&copy.contents, rj_builder_slice(&newest->contents));
    }
    (void)pthread_mutex_unlock(&parcels->lock);
    bool got = copy.needs <= end && !copy.contents.failed;
    rj_builder_fini(got ? &held->contents : &copy.contents);
    *held = got ? copy : *held;
    return got;
}

enum rj_err rj_parcel_gather(struct rj_builder *parts, const struct rj_memo *memo,
                             struct rj_slice part, bool *whole)
{
    if (memo->a >= RJ_PARCEL_KINDS || memo->b > RJ_MAX_PARCEL_BYTES ||
        parts->len + part.len > memo->b) {
        return RJ_ERR_MALFORMED;
    }
    rj_builder_put(parts, part);
    *whole = parts->len == memo->b;
    return parts->failed ? RJ_ERR_NO_MEMORY : RJ_OK;
}

void rj_parcel_post_part(struct rj_parcel *parcel, enum rj_parcel_kind kind, size_t *at,
                         struct rj_wire *wire)
{
    struct rj_slice part = rj_slice_after(rj_builder_slice(&parcel->contents), *at);
    part.len = rj_min(part.len, RJ_PARCEL_PART_BYTES);
    rj_wire_post(
        wire, (struct rj_memo){RJ_MEMO_PARCEL, 0, kind, parcel->contents.len, parcel->needs}, part);
    *at += part.len;
    if (*at == parcel->contents.len) {
        rj_builder_fini(&parcel->contents);
        *at = 0;
    }
}
