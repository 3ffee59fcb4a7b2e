#include "store/catalog/catalog.h"

#include <stdlib.h>

enum {
    SUBSCRIPTIONS_PER_GROUP = 8,
    OVERHEAD_BYTES = 128, /* Of an object: its settings, and its places in the directories. */
};

void rj_catalog_set_limits(struct rj_catalog *catalog, uint32_t max_topics, uint32_t max_groups)
{
    catalog->limits[RJ_TOPIC] = max_topics;
    catalog->limits[RJ_GROUP] = max_groups;
    catalog->limits[RJ_KEY_VALUE] = RJ_MAX_KEY_VALUES;
    catalog->limits[RJ_ACCOUNT] = RJ_MAX_ACCOUNTS;
    catalog->limits[RJ_CHART] = RJ_MAX_CHART_OBJECTS;
    catalog->limits[RJ_SUBSCRIPTION] = max_topics + (uint64_t)max_groups * SUBSCRIPTIONS_PER_GROUP;
}

void rj_catalog_init(struct rj_catalog *catalog, struct rj_rcu *rcu, uint64_t seed,
                     uint32_t max_topics, uint32_t max_groups)
{
    *catalog = (struct rj_catalog){.rcu = rcu, .next_id = 1, .max_bytes = UINT64_MAX};
    rj_catalog_set_limits(catalog, max_topics, max_groups);
    for (unsigned kind = 0; kind < RJ_OBJECT_KINDS; kind++) {
        rj_directory_init(&catalog->by_name[kind], rcu, seed + kind);
    }
    rj_directory_init(&catalog->by_id, rcu, seed);
    TAILQ_INIT(&catalog->oldest_first);
}

void rj_catalog_fini(struct rj_catalog *catalog)
{
    rj_catalog_forget_before(catalog, RJ_NEVER);
    for (unsigned kind = 0; kind < RJ_OBJECT_KINDS; kind++) {
        rj_directory_fini(&catalog->by_name[kind]);
    }
    rj_directory_fini(&catalog->by_id);
}

static struct rj_object *named(struct rj_listing *listing)
{
    return listing != NULL ? RJ_CONTAINER_OF(listing, struct rj_object, by_name) : NULL;
}

static struct rj_object *with_id(const struct rj_catalog *catalog, uint64_t id)
{
    struct rj_listing *listing = rj_directory_find(&catalog->by_id, rj_slice_of(&id, sizeof id));
    return listing != NULL ? RJ_CONTAINER_OF(listing, struct rj_object, by_id) : NULL;
}

const struct rj_object *rj_catalog_find(const struct rj_catalog *catalog, enum rj_object_kind kind,
                                        struct rj_slice name)
{
    return named(rj_directory_find(&catalog->by_name[kind], name));
}

const struct rj_object *rj_catalog_get(const struct rj_catalog *catalog, uint64_t id)
{
    return with_id(catalog, id);
}

const struct rj_object *rj_catalog_next(const struct rj_catalog *catalog, enum rj_object_kind kind,
                                        struct rj_directory_walk *walk)
{
    return named(rj_directory_next(&catalog->by_name[kind], walk));
}

const struct rj_object *rj_catalog_older(const struct rj_catalog *catalog,
                                         const struct rj_object *object)
{
    return object != NULL ? TAILQ_PREV(object, rj_objects, age)
                          : TAILQ_LAST(&catalog->oldest_first, rj_objects);
}

bool rj_definition_equal(const struct rj_definition *a, const struct rj_definition *b)
{
    return a->kind == b->kind && rj_slice_equal(a->name, b->name) &&
           rj_slice_equal(a->text, b->text) && memcmp(a->words, b->words, sizeof a->words) == 0;
}

static uint64_t name_hash(const struct rj_catalog *catalog, const struct rj_definition *definition)
{
    return rj_directory_hash(&catalog->by_name[definition->kind], definition->name);
}

/* The index of the pending change, or their count. */
static size_t find_change(const struct rj_catalog *catalog, uint64_t hash)
{
    size_t at = 0;
    while (at < catalog->pending_count && catalog->pending[at] != hash) {
        at++;
    }
    return at;
}

bool rj_catalog_is_pending(const struct rj_catalog *catalog, uint64_t hash)
{
    return find_change(catalog, hash) < catalog->pending_count;
}

bool rj_catalog_is_changing(const struct rj_catalog *catalog,
                            const struct rj_definition *definition)
{
    return rj_catalog_is_pending(catalog, name_hash(catalog, definition));
}

enum rj_err rj_catalog_check_change(const struct rj_catalog *catalog,
                                    const struct rj_definition *definition, uint64_t *id)
{
    if (definition->name.len > RJ_MAX_OBJECT_NAME_BYTES ||
        definition->text.len > RJ_MAX_OBJECT_TEXT_BYTES) {
        return RJ_ERR_TOO_LARGE;
    }
    if (catalog->pending_count == RJ_MAX_PENDING_OBJECTS ||
        rj_catalog_is_changing(catalog, definition)) {
        return RJ_ERR_WAIT;
    }
    const struct rj_object *old = rj_catalog_find(catalog, definition->kind, definition->name);
    *id = old != NULL ? old->id : catalog->next_id;
    uint64_t count = catalog->by_name[definition->kind].count;
    bool grows = old == NULL || definition->text.len > old->is.text.len;
    if ((old == NULL && count + catalog->pending_count >= catalog->limits[definition->kind]) ||
        (grows && catalog->bytes >= catalog->max_bytes && !rj_object_grants(definition->kind))) {
        return catalog->pending_count > 0 ? RJ_ERR_WAIT : RJ_ERR_FULL;
    }
    return RJ_OK;
}

void rj_catalog_begin_change(struct rj_catalog *catalog, const struct rj_definition *definition,
                             uint64_t id)
{
    catalog->pending[catalog->pending_count++] = name_hash(catalog, definition);
    catalog->next_id = rj_max(catalog->next_id, id + 1);
}

static uint64_t bytes_of(const struct rj_object *object)
{
    return sizeof *object + OVERHEAD_BYTES + object->is.name.len + object->is.text.len;
}

static bool has_own_retention(const struct rj_object *object)
{
    return object->is.kind == RJ_TOPIC && object->is.topic.retention_ms != 0;
}

static void drop(struct rj_catalog *catalog, struct rj_object *object)
{
    catalog->bytes -= bytes_of(object);
    struct rj_directory *by_name = &catalog->by_name[object->is.kind];
    rj_directory_remove(by_name, &object->by_name);
    rj_directory_remove(&catalog->by_id, &object->by_id);
    rj_counter_set(&catalog->counts[object->is.kind], by_name->count);
    rj_counter_add(&catalog->own_retentions, -(uint64_t)has_own_retention(object));
    TAILQ_REMOVE(&catalog->oldest_first, object, age);
    rj_rcu_retire(catalog->rcu, &object->retired);
}

static enum rj_err add(struct rj_catalog *catalog, const struct rj_entry *entry, bool unchanged)
{
    struct rj_object *object = calloc(1, sizeof *object + entry->payload.len);
    if (object == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memcpy(object->bytes, entry->payload.data, entry->payload.len);
    (void)rj_definition_decode(rj_slice_of(object->bytes, entry->payload.len), &object->is);
    catalog->bytes += bytes_of(object);
    object->id = entry->key;
    object->logged_at = entry->position;
    object->unchanged = unchanged;
    object->by_name.key = object->is.name;
    object->by_id.key = rj_slice_of(&object->id, sizeof object->id);
    TAILQ_INSERT_TAIL(&catalog->oldest_first, object, age);
    rj_counter_add(&catalog->own_retentions, has_own_retention(object));

    /* By id first, so that whoever finds the name can also find the id. */
    struct rj_directory *by_name = &catalog->by_name[object->is.kind];
    enum rj_err err = rj_directory_put(&catalog->by_id, &object->by_id);
    if (err == RJ_OK) {
        err = rj_directory_put(by_name, &object->by_name);
    }
    rj_counter_set(&catalog->counts[object->is.kind], by_name->count);
    return err;
}

enum rj_err rj_catalog_apply(struct rj_catalog *catalog, const struct rj_entry *entry)
{
    struct rj_definition definition;
    enum rj_err err = rj_definition_decode(entry->payload, &definition);
    if (err != RJ_OK) {
        return err;
    }
    /* Retention restates only what is not changing, and its entries are marked by `restated`. */
    struct rj_object *old =
        named(rj_directory_find(&catalog->by_name[definition.kind], definition.name));
    size_t change = find_change(catalog, name_hash(catalog, &definition));
    if (change < catalog->pending_count && (old == NULL || !old->restated)) {
        catalog->pending[change] = catalog->pending[--catalog->pending_count];
    }
    catalog->next_id = rj_max(catalog->next_id, entry->key + 1);
    bool unchanged = old != NULL && old->restated;
    if (entry->tag != RJ_OBJECT_DELETED) {
        err = add(catalog, entry, unchanged);
    }
    if (old != NULL) {
        drop(catalog, old);
    }
    catalog->changes[definition.kind] += !unchanged || entry->tag == RJ_OBJECT_DELETED;
    return err;
}

void rj_catalog_forget_before(struct rj_catalog *catalog, uint64_t position)
{
    struct rj_object *object = NULL;
    while ((object = TAILQ_FIRST(&catalog->oldest_first)) != NULL && object->logged_at < position) {
        drop(catalog, object);
    }
}
