/* `ramjet send`: feeds arguments, files or standard input to the pipeline, and sums up. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codec/rocketmq/names.h"
#include "store/os/clock.h"
#include "tools/cli/cluster/session.h"
#include "tools/cli/output/progress.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/send/input.h"
#include "tools/cli/send/pipeline.h"

#define POLL_MS 100

struct job {
    const struct rj_args *args;
    enum rj_cut cut;
    struct rj_ledger ledger;
    struct rj_pipeline pipeline;
    struct ramjet_queue queue;
    struct ramjet_property *properties;
    uint64_t total_bytes; /* 0 if it is not known. */
    uint64_t done_bytes;  /* Of the files before this one. */
    bool shows_progress;
    bool incomplete; /* Some input was not read. */
};

static enum rj_exit read_properties(struct job *job)
{
    size_t count = json_array_size(job->args->values[RJ_OPT_PROPERTY]);
    job->properties = rj_scratch_need(calloc(count + 1, sizeof *job->properties));
    for (size_t i = 0; i < count; i++) {
        const char *pair = rj_args_nth(job->args, RJ_OPT_PROPERTY, i);
        struct rj_slice value = rj_slice_of_text(pair);
        const char *name = rj_scratch_text(rj_slice_cut(&value, '='));
        if (name[0] == '\0' || value.len == 0) {
            return rj_args_refuse(job->args, "--property takes NAME=VALUE, not \"%s\"", pair);
        }
        if (strcmp(name, "UNIQ_KEY") == 0) {
            return rj_args_refuse(job->args, "UNIQ_KEY is the id that each message is given; "
                                             "use --key for a name of your own");
        }
        job->properties[i] = (struct ramjet_property){name, (const char *)value.data};
        /* Brokers do not hold back the messages of a batch. */
        job->pipeline.singly |= strcmp(name, "DELAY") == 0 || strstr(name, "TIMER_") == name;
    }
    job->pipeline.model.properties = job->properties;
    job->pipeline.model.property_count = count;
    return RJ_EXIT_OK;
}

static enum rj_exit prepare(struct job *job)
{
    const struct rj_args *args = job->args;
    if (RJ_ARGS_CLASH(args, RJ_OPT_WHOLE, RJ_OPT_NULL_IN) ||
        RJ_ARGS_CLASH(args, RJ_OPT_WHOLE, RJ_OPT_KEY_SEPARATOR) ||
        RJ_ARGS_CLASH(args, RJ_OPT_WHOLE, RJ_OPT_FAILED) ||
        RJ_ARGS_CLASH(args, RJ_OPT_DELAY, RJ_OPT_AT) ||
        RJ_ARGS_CLASH(args, RJ_OPT_ORDER_KEY, RJ_OPT_TO_QUEUE)) {
        return RJ_EXIT_USAGE;
    }
    if (rj_args_operand(args, 1) != NULL &&
        (rj_args_has(args, RJ_OPT_FILE) || rj_args_has(args, RJ_OPT_WHOLE))) {
        return rj_args_refuse(args, "an argument is a message itself; name each file with --file");
    }
    const char *problem = rj_topic_name_problem(rj_slice_of_text(rj_args_operand(args, 0)));
    if (problem != NULL) {
        return rj_args_refuse(args, "%s", problem);
    }
    job->cut = rj_args_has(args, RJ_OPT_WHOLE)     ? RJ_CUT_NOWHERE
               : rj_args_has(args, RJ_OPT_NULL_IN) ? RJ_CUT_ZEROS
                                                   : RJ_CUT_LINES;
    job->ledger.terminator = job->cut == RJ_CUT_ZEROS ? '\0' : '\n';
    job->queue = (struct ramjet_queue){rj_args_queue_broker(args, RJ_OPT_TO_QUEUE),
                                       (int32_t)rj_args_number(args, RJ_OPT_TO_QUEUE, 0)};
    const char *separator =
        rj_args_has(args, RJ_OPT_KEY_SEPARATOR) ? rj_args_text(args, RJ_OPT_KEY_SEPARATOR) : "";
    job->pipeline = (struct rj_pipeline){
        .model = {.topic = rj_args_operand(args, 0),
                  .tag = rj_args_text(args, RJ_OPT_TAG),
                  .keys = rj_args_joined(args, RJ_OPT_KEY, " "),
                  .order_key = rj_args_text(args, RJ_OPT_ORDER_KEY),
                  .queue = rj_args_has(args, RJ_OPT_TO_QUEUE) ? &job->queue : NULL,
                  .delay_ms = rj_args_number(args, RJ_OPT_DELAY, 0),
                  .deliver_at_ms = rj_args_number(args, RJ_OPT_AT, 0)},
        .key_separator = rj_slice_of_text(strcmp(separator, "\\t") == 0 ? "\t" : separator),
        .singly = rj_args_has(args, RJ_OPT_DELAY) || rj_args_has(args, RJ_OPT_AT),
        .ledger = &job->ledger,
    };
    if (rj_args_number(args, RJ_OPT_AT, INT64_MAX) < args->now_ms) {
        return rj_args_refuse(args, "--at %s has passed",
                              rj_text_time(job->pipeline.model.deliver_at_ms));
    }
    return read_properties(job);
}

static const char *path_at(const struct job *job, size_t index)
{
    bool piped = !rj_args_has(job->args, RJ_OPT_FILE) && rj_args_operand(job->args, 1) == NULL;
    return piped && index == 0 ? "-" : rj_args_nth(job->args, RJ_OPT_FILE, index);
}

/* A mistake in any name is found before anything is sent. */
static enum rj_exit check_files(struct job *job)
{
    bool measured = true;
    job->shows_progress = !rj_args_has(job->args, RJ_OPT_QUIET);
    const char *path;
    for (size_t i = 0; (path = path_at(job, i)) != NULL; i++) {
        bool piped = strcmp(path, "-") == 0;
        struct stat status;
        int error = (piped ? fstat(STDIN_FILENO, &status) != 0
                           : stat(path, &status) != 0 || access(path, R_OK) != 0)
                        ? errno
                    : S_ISDIR(status.st_mode) ? EISDIR
                                              : 0;
        if (error != 0) {
            return rj_cli_fail(RJ_EXIT_FAILED, "cannot read \"%s\": %s; nothing was sent", path,
                               strerror(error));
        }
        measured &= S_ISREG(status.st_mode);
        job->total_bytes += (uint64_t)status.st_size;
        if (piped && isatty(STDIN_FILENO) && job->shows_progress) {
            rj_cli_note("Type %s. Ctrl-D ends.",
                        job->cut == RJ_CUT_LINES ? "a message on each line" : "the message");
            job->shows_progress = false;
        }
    }
    job->total_bytes = measured ? job->total_bytes : 0;
    const char *spool = rj_args_text(job->args, RJ_OPT_FAILED);
    if (spool != NULL && (job->ledger.spool = fopen(spool, "wxe")) == NULL) {
        return rj_cli_fail(RJ_EXIT_FAILED, "cannot create \"%s\": %s; nothing was sent", spool,
                           strerror(errno));
    }
    return RJ_EXIT_OK;
}

static bool must_stop(const struct job *job)
{
    return rj_cli_interrupted() || (job->pipeline.stopped && job->ledger.spool == NULL);
}

/* Gives 0 at the end of the input, ECANCELED if it stops before, or why it cannot read. */
static int pump(struct job *job, const struct rj_source *source, struct rj_input *input)
{
    for (;;) {
        struct rj_slice text = {0};
        enum rj_piece piece = rj_input_take(input, &text);
        if (piece == RJ_PIECE_END) {
            return 0;
        }
        if (piece == RJ_PIECE_TOO_LONG) {
            rj_pipeline_add(&job->pipeline, source, input->number, RJ_LITERAL(""),
                            "it is larger than 16 MiB, which no broker takes");
        } else if (piece == RJ_PIECE_TAKEN && text.len == 0 && job->cut != RJ_CUT_NOWHERE) {
            job->ledger.skipped++;
        } else if (piece == RJ_PIECE_TAKEN) {
            rj_pipeline_add(&job->pipeline, source, input->number, text,
                            text.len > 0 ? NULL : "a message cannot be empty");
        } else {
            if (job->shows_progress && input->read_bytes > 0) {
                rj_progress_show("Sending", job->done_bytes + input->read_bytes, job->total_bytes);
            }
            int error = must_stop(job) ? ECANCELED : rj_input_fill(input, 0);
            if (error == EAGAIN) {
                rj_pipeline_push(&job->pipeline, false);
                if ((error = rj_input_fill(input, POLL_MS)) == EAGAIN) {
                    rj_ledger_flush(&job->ledger);
                }
            }
            if (error != 0 && error != EAGAIN) {
                return error;
            }
        }
    }
}

static void send_file(struct job *job, const char *path, struct rj_source *source)
{
    static const char *const units[] = {
        [RJ_CUT_LINES] = "line", [RJ_CUT_ZEROS] = "message", [RJ_CUT_NOWHERE] = NULL};
    bool piped = strcmp(path, "-") == 0;
    *source = (struct rj_source){piped ? "standard input" : path, units[job->cut]};
    struct rj_input input = {.file = piped            ? STDIN_FILENO
                                     : must_stop(job) ? -1
                                                      : open(path, O_RDONLY | O_CLOEXEC),
                             .cut = job->cut};
    int error = input.file >= 0 ? pump(job, source, &input) : must_stop(job) ? ECANCELED : errno;
    if (error != 0) {
        rj_pipeline_push(&job->pipeline, true);
        if (error != ECANCELED) {
            (void)rj_cli_fail(RJ_EXIT_FAILED, "cannot read \"%s\": %s", path, strerror(error));
        }
        rj_ledger_note_unread(&job->ledger, source, input.number + 1);
        job->incomplete = true;
    }
    job->done_bytes += input.read_bytes;
    if (!piped && input.file >= 0) {
        (void)close(input.file);
    }
    rj_input_fini(&input);
}

static void send_all(struct job *job)
{
    static const struct rj_source arguments = {"the command line", "message"};
    const char *text;
    for (size_t i = 1; (text = rj_args_operand(job->args, i)) != NULL; i++) {
        rj_pipeline_add(&job->pipeline, &arguments, i, rj_slice_of_text(text), NULL);
    }
    struct rj_source *sources = rj_scratch_need(
        calloc(json_array_size(job->args->values[RJ_OPT_FILE]) + 1, sizeof *sources));
    for (size_t i = 0; (text = path_at(job, i)) != NULL; i++) {
        send_file(job, text, &sources[i]);
    }
    rj_pipeline_push(&job->pipeline, true);
    rj_ledger_flush(&job->ledger);
    free(sources);
}

static void close_spool(struct job *job)
{
    const char *path = rj_args_text(job->args, RJ_OPT_FAILED);
    bool empty = ftell(job->ledger.spool) == 0;
    bool broken = ferror(job->ledger.spool) != 0;
    if (fclose(job->ledger.spool) != 0 || broken) {
        (void)rj_cli_fail(RJ_EXIT_FAILED, "cannot write all that failed to \"%s\"", path);
    } else if (empty) {
        (void)unlink(path);
    } else {
        rj_cli_hint("What failed is in \"%s\". Send it again with --file.", path);
    }
}

static void sum_up(const struct job *job, int64_t elapsed_ms)
{
    const struct rj_ledger *ledger = &job->ledger;
    const struct ramjet_message *model = &job->pipeline.model;
    bool alone = ledger->sent == 1 && ledger->failed == 0;
    json_t *result = rj_doc_object();
    rj_doc_put_text(result, "topic", model->topic);
    rj_doc_put_number(result, "sent", ledger->sent);
    rj_doc_put_number(result, "sent_bytes", ledger->sent_bytes);
    rj_doc_put_number(result, "skipped", ledger->skipped);
    rj_doc_put_number(result, "failed", ledger->failed);
    rj_doc_put(result, "failures", ledger->failures);
    if (alone) {
        rj_doc_put_text(result, "id", ledger->receipt.id);
    }
    rj_show_json(result);
    if (rj_args_has(job->args, RJ_OPT_QUIET) || (ledger->sent == 0 && ledger->failed > 0)) {
        return;
    }
    rj_show_line(
        "Sent %s to %s (%s%s)%s%s.", rj_text_count(ledger->sent, "message"), model->topic,
        alone ? "id " : rj_scratch_format("%s in ", rj_text_size(ledger->sent_bytes)),
        alone ? ledger->receipt.id : rj_text_duration(elapsed_ms),
        ledger->skipped > 0
            ? rj_scratch_format("; skipped %s", rj_text_count(ledger->skipped, "empty line"))
            : "",
        ledger->failed > 0 ? rj_scratch_format("; %s failed", rj_text_digits(ledger->failed)) : "");
}

enum rj_exit rj_run_send(const struct rj_args *args)
{
    struct job job = {.args = args, .ledger.failures = rj_doc_array()};
    enum rj_exit status = prepare(&job);
    if (status == RJ_EXIT_OK && (status = check_files(&job)) == RJ_EXIT_OK) {
        rj_cli_catch_signals();
        uint64_t started_ns = rj_clock_mono_ns();
        send_all(&job);
        if (job.ledger.spool != NULL) {
            close_spool(&job);
        }
        sum_up(&job, (int64_t)((rj_clock_mono_ns() - started_ns) / RJ_NS_PER_MS));
        status = job.ledger.status != RJ_EXIT_OK ? job.ledger.status
                 : job.incomplete                ? RJ_EXIT_FAILED
                                                 : RJ_EXIT_OK;
        if (status != RJ_EXIT_OK) {
            status = rj_cli_interrupted()  ? RJ_EXIT_INTERRUPTED
                     : job.ledger.sent > 0 ? RJ_EXIT_PARTIAL
                                           : status;
        }
    }
    free(job.properties);
    return status;
}
