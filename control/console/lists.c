/* The console's tables of topics and groups, from the census, as far as the visitor may see them.
 *
 * Arguments: `name` picks one row, `text` those whose name holds it, and `group` or `topic` those
 * that go with that, with the figures of that pair alone. `sort` is a column, and `internal` adds
 * the broker's own topics. */
#include <stdlib.h>
#include <string.h>

#include "codec/rocketmq/names.h"
#include "control/console/console.h"

#define MAX_ROWS 200
/* A group whose oldest message is older than this gets a warning. */
#define BEHIND_MS 60000

/* clang-format off */
#define COLUMNS(X) \
    X(queues) X(inRate) X(inBytes) X(outRate) X(retained) X(lastStored) X(members) X(partners) \
    X(lag) X(inFlight) X(lagTime) X(deadLetters) X(trouble)
/* clang-format on */

enum column {
#define X(name) COLUMN_##name,
    COLUMNS(X)
#undef X
    COLUMN_COUNT /* For sorting, the name. */
};

static const char *const column_names[] = {
#define X(name) #name,
    COLUMNS(X)
#undef X
};

/* Most serious first, as bits of `trouble` from the highest. */
enum warning {
    STUCK,
    UNATTENDED,
    CONFLICTED,
    DUPLICATED,
    BEHIND,
    DEAD_LETTERS,
    WARNING_COUNT
};

static const char *const warning_names[WARNING_COUNT] = {"stuck",      "unattended", "conflicted",
                                                         "duplicated", "behind",     "deadLetters"};

struct row {
    const char *name;
    const char *type;
    double values[COLUMN_COUNT];
};

struct table {
    struct rj_visit *visit;
    const struct rj_census *census;
    struct rj_slice name;
    struct rj_slice partner;
    char text[RJ_MAX_OBJECT_NAME_BYTES + 1];
    bool internal;
    struct row *rows; /* Room for every topic or group. */
    size_t count;
};

static bool is_named(const char *name, struct rj_slice wanted)
{
    return wanted.len == 0 || rj_slice_equal(rj_slice_of_text(name), wanted);
}

static bool is_listed(const struct table *table, enum rj_resource resource, const char *name)
{
    return is_named(name, table->name) && strcasestr(name, table->text) != NULL &&
           rj_visit_may_see(table->visit, resource, name);
}

static void add_reader(struct row *row, const struct rj_census_reader *reader)
{
    double *values = row->values;
    values[COLUMN_partners]++;
    values[COLUMN_outRate] += reader->out.message_rate;
    values[COLUMN_lag] += (double)reader->backlog.lag;
    values[COLUMN_inFlight] += (double)reader->backlog.in_flight;
    values[COLUMN_lagTime] =
        (double)rj_max((uint64_t)values[COLUMN_lagTime], reader->backlog.lag_ms);
}

static void gather_topics(struct table *table)
{
    for (size_t i = 0; i < table->census->topics.count; i++) {
        const struct rj_census_topic *topic = &table->census->topics.items[i];
        struct rj_slice name = rj_slice_of_text(topic->name);
        bool hidden = !table->internal && (rj_topic_is_reserved(name) || rj_topic_is_retry(name));
        if (hidden || !is_listed(table, RJ_ON_TOPIC, topic->name)) {
            continue;
        }
        struct row row = {topic->name,
                          topic->type,
                          {
                              [COLUMN_queues] = topic->queues,
                              [COLUMN_inRate] = topic->in.message_rate,
                              [COLUMN_inBytes] = topic->in.byte_rate,
                              [COLUMN_retained] = (double)topic->retained,
                              [COLUMN_lastStored] = (double)topic->last_ms,
                          }};
        for (size_t j = 0; j < topic->readers.count; j++) {
            const struct rj_census_reader *reader = &topic->readers.items[j];
            if (is_named(reader->group->name, table->partner) &&
                rj_visit_may_see(table->visit, RJ_ON_GROUP, reader->group->name)) {
                add_reader(&row, reader);
            }
        }
        if (table->partner.len == 0 || row.values[COLUMN_partners] > 0) {
            table->rows[table->count++] = row;
        }
    }
}

static unsigned bit_of(enum warning warning)
{
    return 1U << (WARNING_COUNT - 1 - warning);
}

static void describe_group(struct row *row, const struct rj_census_group *group)
{
    double *values = row->values;
    row->type = group->broadcasts ? "broadcasting" : "";
    values[COLUMN_members] = (double)group->members;
    values[COLUMN_deadLetters] =
        group->dead_letters != NULL ? (double)group->dead_letters->retained : 0;
    bool idle = values[COLUMN_outRate] == 0;
    bool late = values[COLUMN_lagTime] > BEHIND_MS;
    bool unattended = idle && group->members == 0 && values[COLUMN_lag] > 0;
    const bool holds[WARNING_COUNT] = {
        [STUCK] = late && idle && !unattended,
        [UNATTENDED] = unattended,
        [CONFLICTED] = group->conflicted,
        [DUPLICATED] = group->duplicated,
        [BEHIND] = late && !idle,
        [DEAD_LETTERS] = values[COLUMN_deadLetters] > 0,
    };
    for (enum warning warning = 0; warning < WARNING_COUNT; warning++) {
        values[COLUMN_trouble] += holds[warning] ? bit_of(warning) : 0;
    }
}

static void gather_groups(struct table *table)
{
    const struct rj_census *census = table->census;
    for (size_t i = 0; i < census->topics.count; i++) {
        const struct rj_census_topic *topic = &census->topics.items[i];
        if (topic->readers.count > 0 && is_named(topic->name, table->partner) &&
            rj_visit_may_see(table->visit, RJ_ON_TOPIC, topic->name)) {
            for (size_t j = 0; j < topic->readers.count; j++) {
                const struct rj_census_reader *reader = &topic->readers.items[j];
                add_reader(&table->rows[reader->group - census->groups.items], reader);
            }
        }
    }
    for (size_t i = 0; i < census->groups.count; i++) {
        const struct rj_census_group *group = &census->groups.items[i];
        struct row row = table->rows[i];
        if ((table->partner.len == 0 || row.values[COLUMN_partners] > 0) &&
            is_listed(table, RJ_ON_GROUP, group->name)) {
            row.name = group->name;
            describe_group(&row, group);
            table->rows[table->count++] = row;
        }
    }
}

/* Largest first, and then by name. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row *a = left;
    const struct row *b = right;
    size_t column = *(const size_t *)context;
    if (column < COLUMN_COUNT && a->values[column] != b->values[column]) {
        return a->values[column] > b->values[column] ? -1 : 1;
    }
    return strverscmp(a->name, b->name);
}

static void put_row(struct rj_json_writer *json, const struct row *row)
{
    rj_json_open_object(json, NULL);
    rj_json_text(json, "name", rj_slice_of_text(row->name));
    rj_json_text(json, "type", rj_slice_of_text(row->type));
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        rj_json_real(json, column_names[i], row->values[i]);
    }
    rj_json_open_array(json, "warnings");
    for (enum warning warning = 0; warning < WARNING_COUNT; warning++) {
        if (((unsigned)row->values[COLUMN_trouble] & bit_of(warning)) != 0) {
            rj_json_text(json, NULL, rj_slice_of_text(warning_names[warning]));
        }
    }
    rj_json_close_array(json);
    rj_json_close_object(json);
}

static void put_table(struct table *table)
{
    struct rj_slice sort = rj_exchange_argument(table->visit->exchange, "sort");
    size_t column = 0;
    while (column < COLUMN_COUNT && !rj_slice_equal(sort, rj_slice_of_text(column_names[column]))) {
        column++;
    }
    qsort_r(table->rows, table->count, sizeof *table->rows, compare_rows, &column);
    struct rj_json_writer json = rj_visit_begin_json(table->visit);
    rj_json_number(&json, "count", (int64_t)table->count);
    rj_json_open_array(&json, "rows");
    for (size_t i = 0; i < rj_min(table->count, MAX_ROWS); i++) {
        put_row(&json, &table->rows[i]);
    }
    rj_json_close_array(&json);
    rj_json_close_object(&json);
}

static void list(struct rj_visit *visit, const char *partner, void (*gather)(struct table *table))
{
    struct rj_exchange *exchange = visit->exchange;
    struct table table = {
        .visit = visit,
        .name = rj_exchange_argument(exchange, "name"),
        .partner = rj_exchange_argument(exchange, partner),
    };
    table.internal = table.name.len > 0 || table.partner.len > 0 ||
                     rj_exchange_argument(exchange, "internal").len > 0;
    (void)rj_slice_lower(rj_exchange_argument(exchange, "text"), table.text, sizeof table.text);

    rj_ledger_open(visit->ledger, visit->plant);
    const struct rj_census *census = table.census = visit->ledger->census;
    if (census != NULL) {
        table.rows =
            calloc(rj_max(census->topics.count, census->groups.count) + 1, sizeof *table.rows);
    }
    if (census != NULL && table.rows != NULL) {
        rj_errands_begin_reading(visit->plant);
        gather(&table);
        rj_errands_end_reading(visit->plant);
        put_table(&table);
    } else {
        rj_exchange_say(exchange, 503, "The broker has yet to count its topics and groups.");
    }
    rj_ledger_close(visit->ledger);
    free(table.rows);
}

void rj_console_list_topics(struct rj_visit *visit)
{
    list(visit, "group", gather_topics);
}

void rj_console_list_groups(struct rj_visit *visit)
{
    list(visit, "topic", gather_groups);
}
