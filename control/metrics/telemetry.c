#include "control/metrics/telemetry.h"

#include <errno.h>
#include <pthread.h>
#include <rte_common.h>
#include <rte_telemetry.h>
#include <rte_version.h>
#include <stdio.h>

#include "codec/base/number.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* An answer has at most 16 KiB. */
#define PAGE_SAMPLES 24

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rj_collect_fn *collector;
static void *collector_context;

struct answer {
    struct rj_sample_sink sink;
    struct rte_tel_data *data;
    int result;
    char last_name[RTE_TEL_MAX_STRING_LEN]; /* For a list of names. */
    struct rj_slice name;                   /* For the samples of one. */
    int64_t first;
    int64_t seen;
};

static int collect_into(struct answer *answer)
{
    (void)pthread_mutex_lock(&lock);
    if (collector != NULL) {
        collector(collector_context, &answer->sink);
    } else {
        answer->result = -ESHUTDOWN;
    }
    (void)pthread_mutex_unlock(&lock);
    return answer->result;
}

static void take_name(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct answer *answer = RJ_CONTAINER_OF(sink, struct answer, sink);
    /* A histogram's three names take turns, so they are listed by the first, and only once. */
    size_t stem = strlen(answer->last_name);
    const char *suffix = strrchr(answer->last_name, '_');
    stem -= suffix != NULL && strcmp(suffix, "_bucket") == 0 ? strlen("bucket") : 0;
    bool in_histogram = stem < strlen(answer->last_name);
    if (in_histogram ? strncmp(sample->name, answer->last_name, stem) != 0
                     : strcmp(sample->name, answer->last_name) != 0) {
        (void)snprintf(answer->last_name, sizeof answer->last_name, "%s", sample->name);
        (void)rte_tel_data_add_array_string(answer->data, sample->name);
    }
}

static int list_names(const char *command, const char *parameters, struct rte_tel_data *data)
{
    (void)command;
    (void)parameters;
    (void)rte_tel_data_start_array(data, RTE_TEL_STRING_VAL);
    return collect_into(&(struct answer){.sink = {take_name}, .data = data});
}

static void describe(const struct rj_sample *sample, struct rte_tel_data *out)
{
    (void)rte_tel_data_start_dict(out);
    for (size_t i = 0; i < RJ_MAX_LABELS && sample->labels[i].name != NULL; i++) {
        (void)rte_tel_data_add_dict_string(out, sample->labels[i].name, sample->labels[i].value);
    }
    /* Telemetry has no fractions. */
    if (sample->value >= 0 && sample->value < 1e19 &&
        sample->value == (double)(uint64_t)sample->value) {
        (void)rte_tel_data_add_dict_uint(out, "value", (uint64_t)sample->value);
    } else {
        char text[32];
        (void)snprintf(text, sizeof text, "%.15g", sample->value);
        (void)rte_tel_data_add_dict_string(out, "value", text);
    }
}

static void take_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct answer *answer = RJ_CONTAINER_OF(sink, struct answer, sink);
    if (!rj_slice_equal(rj_slice_of_text(sample->name), answer->name)) {
        return;
    }
    int64_t index = answer->seen++;
    if (index < answer->first || index - answer->first >= PAGE_SAMPLES) {
        return;
    }
    char key[24];
    (void)snprintf(key, sizeof key, "%lld", (long long)index);
    struct rte_tel_data *item = rte_tel_data_alloc();
    if (item != NULL) {
        describe(sample, item);
    }
    if (item == NULL || rte_tel_data_add_dict_container(answer->data, key, item, 0) != 0) {
        rte_tel_data_free(item);
    }
}

static int list_samples(const char *command, const char *parameters, struct rte_tel_data *data)
{
    (void)command;
    struct rj_slice rest = rj_slice_of_text(parameters != NULL ? parameters : "");
    struct answer answer = {.sink = {take_sample}, .data = data, .name = rj_slice_cut(&rest, ',')};
    if (rest.len > 0 && (!rj_number_parse_i64(rest, &answer.first) || answer.first < 0)) {
        return -EINVAL;
    }
    (void)rte_tel_data_start_dict(data);
    if (collect_into(&answer) != 0 || answer.seen == 0) {
        return -ENOENT;
    }
    return rte_tel_data_add_dict_uint(data, "count", (uint64_t)answer.seen);
}

/* Before the EAL starts the thread that reads the list. */
RTE_INIT(register_commands)
{
    (void)rte_telemetry_register_cmd("/ramjet/metrics", list_names,
                                     "Lists the names of the metrics. Takes no parameters");
    (void)rte_telemetry_register_cmd("/ramjet/metric", list_samples,
                                     "Gives a page of a metric's series. Parameters: NAME[,FIRST]");
}

void rj_telemetry_serve(rj_collect_fn *collect, void *context)
{
    (void)pthread_mutex_lock(&lock);
    collector = collect;
    collector_context = context;
    (void)pthread_mutex_unlock(&lock);
}
