/* Stores the controller's chart on another broker. */
#include "dataplane/kafka/cluster/exchange.h"
#include "dataplane/kafka/state.h"

static int compare_names(const void *left, const void *right)
{
    return rj_slice_compare(((const struct rj_kafka_task *)left)->name,
                            ((const struct rj_kafka_task *)right)->name);
}

static bool is_sound(const struct rj_kafka_task *task)
{
    struct rj_kafka_node node;
    if (task->name.len > 1 && task->name.data[0] == RJ_CHART_TABLE) {
        return rj_kafka_is_visible(rj_slice_after(task->name, 1)) &&
               rj_kafka_table_is_sound(task->text);
    }
    return task->name.len == 3 && task->name.data[0] == RJ_CHART_NODE &&
           rj_kafka_node_decode(task->text, &node);
}

/* Sorted, so that nodes are stored first and by id. */
static void read_answer(struct rj_kafka_chore *chore)
{
    struct rj_cursor cur = rj_cursor_over(rj_builder_slice(&chore->bytes));
    chore->version = rj_cursor_le64(&cur);
    while (cur.rest.len > 0 && chore->problem == NULL) {
        struct rj_kafka_task task = {0};
        task.name = rj_cursor_take(&cur, rj_cursor_u8(&cur));
        task.text = rj_cursor_take(&cur, rj_cursor_le16(&cur));
        if (cur.failed || !is_sound(&task) || chore->tasks.count == RJ_MAX_CHART_OBJECTS) {
            chore->problem = "its answer is malformed";
        } else {
            rj_kafka_chore_add(chore, task);
        }
    }
    if (chore->tasks.count > 0) {
        qsort(chore->tasks.items, chore->tasks.count, sizeof *chore->tasks.items, compare_names);
    }
}

/* Adds a task with no name for each object that the answer lacks, and drops those that are done. */
static void compare(struct rj_kafka_chore *chore, const struct rj_catalog *catalog)
{
    size_t count = chore->tasks.count;
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *object;
         (object = rj_catalog_next(catalog, RJ_CHART, &walk)) != NULL;) {
        if (count == 0 ||
            bsearch(&(struct rj_kafka_task){.name = object->is.name}, chore->tasks.items, count,
                    sizeof *chore->tasks.items, compare_names) == NULL) {
            rj_kafka_chore_add(chore, (struct rj_kafka_task){.unwanted_id = object->id});
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < chore->tasks.count; i++) {
        struct rj_kafka_task task = chore->tasks.items[i];
        const struct rj_object *object =
            i < count ? rj_catalog_find(catalog, RJ_CHART, task.name) : NULL;
        if (object == NULL || !rj_slice_equal(object->is.text, task.text)) {
            chore->tasks.items[kept++] = task;
        }
    }
    chore->tasks.count = kept;
}

static enum rj_err perform(struct rj_station *at, struct rj_request *req,
                           const struct rj_kafka_task *task)
{
    (void)req;
    if (task->name.len > 0) {
        return rj_chart_store(at, task->name, task->text);
    }
    const struct rj_object *unwanted = rj_catalog_get(at->catalog, task->unwanted_id);
    return unwanted != NULL ? rj_chart_store(at, unwanted->is.name, RJ_LITERAL("")) : RJ_OK;
}

static enum rj_verdict store(struct rj_station *at, struct rj_request *req)
{
    if (!rj_kafka_chore_work(at, req, perform)) {
        return RJ_RETRY;
    }
    rj_kafka_of(at)->cluster.self =
        rj_chart_node_named(at->catalog, rj_slice_of_text(at->broker->name));
    return RJ_DONE;
}

struct rj_errand *rj_kafka_chart_adopt(struct rj_plant *plant, struct rj_slice answer)
{
    struct rj_errand *errand = rj_kafka_chore_errand(plant, answer);
    if (errand == NULL) {
        return NULL;
    }
    struct rj_kafka_chore *chore = rj_kafka_chore_of(&errand->req);
    if (answer.len > 0 && answer.len < sizeof chore->version) {
        chore->problem = "its answer is malformed";
    }
    read_answer(chore);
    if (answer.len != sizeof chore->version) {
        rj_errands_begin_reading(plant);
        compare(chore, rj_store_catalog(plant->store));
        rj_errands_end_reading(plant);
    }
    rj_errand_run(errand, store);
    return errand;
}
