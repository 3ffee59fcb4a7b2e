#include "dataplane/census/census.h"

#include "codec/rocketmq/names.h"
#include "dataplane/census/walk.h"
#include "dataplane/core/objects.h"
#include "dataplane/core/plant.h"
#include "dataplane/protocols.h"
#include "dataplane/rocketmq/admin/attributes.h"
#include "store/base/array.h"

void rj_backlog_add(struct rj_backlog *sum, const struct rj_backlog *part)
{
    sum->lag += part->lag;
    sum->in_flight += part->in_flight;
    sum->lag_ms = rj_max(sum->lag_ms, part->lag_ms);
    sum->ready_ms = rj_max(sum->ready_ms, part->ready_ms);
}

void rj_census_destroy(struct rj_census *census)
{
    if (census == NULL) {
        return;
    }
    for (size_t i = 0; i < census->topics.count; i++) {
        free(census->topics.items[i].name);
        free(census->topics.items[i].readers.items);
    }
    for (size_t i = 0; i < census->groups.count; i++) {
        free(census->groups.items[i].name);
    }
    free(census->topics.items);
    free(census->groups.items);
    free(census->clients.items);
    free(census);
}

struct rj_census_group *rj_census_group(const struct rj_census *census, uint64_t id)
{
    return RJ_ARRAY_FIND(&census->groups, id);
}

void rj_census_add_clients(struct rj_census *census, const struct rj_census_clients *clients)
{
    if (!RJ_ARRAY_MAKE_ROOM(&census->clients)) {
        census->failed = true;
        return;
    }
    census->clients.items[census->clients.count++] = *clients;
    if (clients->group != NULL) {
        clients->group->members += clients->count;
    }
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = (*(const struct rj_object *const *)left)->id;
    uint64_t b = (*(const struct rj_object *const *)right)->id;
    return (a > b) - (a < b);
}

static char *copy_name(struct rj_census *census, const struct rj_object *object)
{
    char *name = strndup((const char *)object->is.name.data, object->is.name.len);
    census->failed |= name == NULL;
    return name;
}

static void add_group(struct rj_census *census, const struct rj_object *group)
{
    if (RJ_ARRAY_MAKE_ROOM(&census->groups)) {
        census->groups.items[census->groups.count++] =
            (struct rj_census_group){.id = group->id, .name = copy_name(census, group)};
    } else {
        census->failed = true;
    }
}

static void add_topic(struct rj_census *census, const struct rj_object *topic)
{
    if (!RJ_ARRAY_MAKE_ROOM(&census->topics)) {
        census->failed = true;
        return;
    }
    struct rj_census_topic *row = &census->topics.items[census->topics.count++];
    *row = (struct rj_census_topic){
        .id = topic->id,
        .name = copy_name(census, topic),
        .type = "normal",
        .queues = (uint32_t)rj_topic_queue_count(topic),
    };
    struct rj_slice type = rj_attributes_message_type(topic->is.text);
    if (type.len > 0) {
        (void)rj_slice_lower(type, row->type, sizeof row->type);
    }
}

/* Adds the objects of one kind, in the order of their ids. */
static void list(struct rj_census *census, const struct rj_catalog *catalog,
                 enum rj_object_kind kind,
                 void (*add)(struct rj_census *census, const struct rj_object *object))
{
    struct {
        const struct rj_object **items;
        size_t count;
        size_t capacity;
    } objects = {0};
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *object;
         !census->failed && (object = rj_catalog_next(catalog, kind, &walk)) != NULL;) {
        if (RJ_ARRAY_MAKE_ROOM(&objects)) {
            objects.items[objects.count++] = object;
        } else {
            census->failed = true;
        }
    }
    if (objects.count > 0) {
        qsort((void *)objects.items, objects.count, sizeof(void *), compare_ids);
    }
    for (size_t i = 0; i < objects.count; i++) {
        /* A walk may meet an object again once it has been changed. */
        if (i == 0 || objects.items[i]->id != objects.items[i - 1]->id) {
            add(census, objects.items[i]);
        }
    }
    free((void *)objects.items);
}

static void find_dead_letters(struct rj_census *census, const struct rj_catalog *catalog)
{
    for (size_t i = 0; !census->failed && i < census->topics.count; i++) {
        struct rj_slice name = rj_slice_of_text(census->topics.items[i].name);
        const struct rj_object *owner =
            rj_topic_is_dlq(name) ? rj_catalog_find(catalog, RJ_GROUP, rj_topic_group(name)) : NULL;
        struct rj_census_group *group = owner != NULL ? rj_census_group(census, owner->id) : NULL;
        if (group != NULL) {
            group->dead_letters = &census->topics.items[i];
        }
    }
}

static int compare_sorts(const void *left, const void *right)
{
    const struct rj_census_clients *a = left;
    const struct rj_census_clients *b = right;
    if (a->group != b->group) {
        return (uintptr_t)a->group < (uintptr_t)b->group ? -1 : 1;
    }
    int order = strcmp(a->protocol, b->protocol);
    order = order != 0 ? order : strcmp(a->language, b->language);
    order = order != 0 ? order : strcmp(a->version, b->version);
    return order != 0 ? order : strcmp(a->mode, b->mode);
}

static void merge_clients(struct rj_census *census)
{
    struct rj_census_clients *clients = census->clients.items;
    if (census->clients.count == 0) {
        return;
    }
    qsort(clients, census->clients.count, sizeof *clients, compare_sorts);
    size_t last = 0;
    for (size_t i = 1; i < census->clients.count; i++) {
        if (compare_sorts(&clients[last], &clients[i]) == 0) {
            clients[last].count += clients[i].count;
        } else {
            clients[++last] = clients[i];
        }
    }
    census->clients.count = last + 1;
}

static void drop_census(struct rj_request *req)
{
    rj_census_destroy(RJ_STATE(req, struct rj_census_walk)->census);
}

struct rj_errand *rj_census_start(struct rj_plant *plant)
{
    struct rj_census *census = calloc(1, sizeof *census);
    if (census == NULL) {
        return NULL;
    }
    const struct rj_catalog *catalog = rj_store_catalog(plant->store);
    rj_errands_begin_reading(plant);
    list(census, catalog, RJ_GROUP, add_group);
    list(census, catalog, RJ_TOPIC, add_topic);
    find_dead_letters(census, catalog);
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        if ((*each)->list_clients != NULL) {
            (*each)->list_clients(plant, census);
        }
    }
    rj_errands_end_reading(plant);
    merge_clients(census);

    struct rj_errand *errand =
        census->failed ? NULL : rj_errand_create(plant, &(struct rj_address){0}, RJ_LITERAL(""));
    if (errand == NULL) {
        rj_census_destroy(census);
        return NULL;
    }
    *RJ_STATE(&errand->req, struct rj_census_walk) = (struct rj_census_walk){.census = census};
    errand->req.cleanup = drop_census;
    rj_errand_run(errand, rj_census_walk);
    return errand;
}

struct rj_census *rj_census_finish(struct rj_errand *errand)
{
    struct rj_census *census = RJ_STATE(&errand->req, struct rj_census_walk)->census;
    if (census->failed) {
        rj_errand_release(errand);
        return NULL;
    }
    errand->req.cleanup = NULL;
    rj_errand_release(errand);

    /* A group that reads a topic has all of a queue before it until it has an offset there. */
    for (size_t i = 0; i < census->topics.count; i++) {
        struct rj_census_topic *topic = &census->topics.items[i];
        for (size_t j = 0; j < topic->readers.count; j++) {
            struct rj_census_reader *reader = &topic->readers.items[j];
            reader->backlog.lag += reader->has_offsets ? topic->retained - reader->covered : 0;
        }
    }
    return census;
}
