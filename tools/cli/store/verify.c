/* `ramjet store verify`: reads every file of a store, and says what is damaged. */
#include <inttypes.h>

#include "store/keys/file.h"
#include "tools/cli/output/findings.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/store/entries.h"
#include "tools/cli/store/walk.h"
#include "tools/cli/usage/args.h"

struct audit {
    struct rj_walk walk;
    struct {
        int64_t count;
        int64_t bytes;
    } kinds[UINT8_MAX + 1];
};

static bool count_entry(struct rj_walk *walk, const struct rj_entry *entry)
{
    struct audit *audit = RJ_CONTAINER_OF(walk, struct audit, walk);
    audit->kinds[(uint8_t)entry->kind].count++;
    audit->kinds[(uint8_t)entry->kind].bytes += (int64_t)rj_entry_span(entry->payload.len);
    return true;
}

static json_t *count_kinds(const struct audit *audit)
{
    json_t *index = rj_doc_object();
    for (size_t kind = 0; kind < RJ_COUNT_OF(audit->kinds); kind++) {
        if (audit->kinds[kind].count > 0) {
            json_t *row = rj_doc_row(index, "kind", rj_entries_kind_name((enum rj_entry_kind)kind));
            rj_doc_add(row, "entries", audit->kinds[kind].count);
            rj_doc_add(row, "size_bytes", audit->kinds[kind].bytes);
        }
    }
    return rj_doc_sorted(index, "-size_bytes kind");
}

static void judge_log(const struct rj_walk *walk, json_t *findings)
{
    size_t i;
    json_t *range;
    json_array_foreach (walk->damage, i, range) {
        rj_findings_add(findings, RJ_GRADE_PROBLEM, "damage",
                        "%s of the log, from byte %" PRId64 " of %s, are damaged or missing.",
                        rj_text_size(rj_doc_number(range, "length_bytes")),
                        rj_doc_number(range, "file_offset"), rj_doc_text(range, "file"));
    }
    if (i > 0) {
        rj_findings_advise(findings, "Check the disk, and restore the files from a copy if there "
                                     "is one. Every intact entry can still be read.");
    } else {
        rj_findings_add(findings, RJ_GRADE_OK, "damage", "Every entry of the log is intact.");
    }
    if (walk->torn_bytes > 0) {
        rj_findings_add(
            findings, RJ_GRADE_NOTE, "torn-tail",
            "The log ends in %s of unfinished writes, as after a crash. The next start drops them.",
            rj_text_size((int64_t)walk->torn_bytes));
    }
}

static void judge_checkpoint(struct rj_walk *walk, const char *name, json_t *findings)
{
    uint64_t reach = 0;
    enum rj_err err = rj_walk_checkpoint(walk, name, &reach);
    if (err == RJ_OK && reach > walk->end) {
        rj_findings_add(findings, RJ_GRADE_PROBLEM, "lost-end",
                        "The file \"%s\" shows that the log has lost its last %s or more.", name,
                        rj_text_size((int64_t)(reach - walk->end)));
        rj_findings_advise(findings, "Restore the newest .log files from a copy if there is one.");
    } else if (err == RJ_OK) {
        rj_findings_add(findings, RJ_GRADE_OK, "checkpoint", "The file \"%s\" is intact.", name);
    } else if (err != RJ_ERR_NOT_FOUND) {
        struct rj_slice report = rj_slice_of_text(rj_walk_last_report());
        struct rj_slice cause =
            report.len > 0 ? rj_slice_cut(&report, ';') : rj_slice_of_text(rj_err_text(err));
        rj_findings_add(findings, RJ_GRADE_PROBLEM, "checkpoint",
                        "A checkpoint is of no use: %.*s.", RJ_SLICE_ARGS(cause));
        rj_findings_advise(findings, "A start does without it, and takes longer.");
    }
}

struct key_audit {
    struct rj_log log; /* Only its disk and its salt. */
    json_t *findings;
    int64_t intact;
};

static enum rj_err read_key_file(const struct rj_log *log, uint64_t start)
{
    int file = -1;
    struct rj_key_header header;
    enum rj_err err = rj_key_file_open(log, start, &file, &header);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_key_page page;
    for (size_t i = 0, count = 0; err == RJ_OK && i < rj_key_page_count(&header); i++) {
        err = rj_key_file_read_page(log, file, &header, i, &page, &count);
    }
    log->disk->close(log->disk, file);
    return err;
}

/* These files are never synced, so a bad one is no sign of a bad disk. */
static void judge_key_file(void *context, const char *name)
{
    struct key_audit *audit = context;
    uint64_t start = 0;
    if (!rj_key_file_parse_name(name, &start)) {
        return;
    }
    if (read_key_file(&audit->log, start) == RJ_OK) {
        audit->intact++;
    } else {
        rj_findings_add(
            audit->findings, RJ_GRADE_NOTE, "key-index",
            "The file \"%s\" is of no use, as after a crash. The broker makes it again.", name);
    }
}

static void judge_key_index(struct rj_walk *walk, json_t *findings)
{
    struct key_audit audit = {{.disk = &walk->disk, .salt = walk->scan.salt}, findings, 0};
    enum rj_err err = walk->real->list(walk->real, judge_key_file, &audit);
    if (err != RJ_OK) {
        rj_findings_add(findings, RJ_GRADE_PROBLEM, "key-index", "Its files cannot be listed: %s.",
                        rj_err_text(err));
    } else if (audit.intact > 0) {
        rj_findings_add(findings, RJ_GRADE_OK, "key-index", "The key index has %s.",
                        rj_text_count(audit.intact, "intact file"));
    }
}

enum rj_exit rj_run_store_verify(const struct rj_args *args)
{
    struct audit audit = {.walk = {.visit = count_entry, .label = "Verifying"}};
    struct rj_walk *walk = &audit.walk;
    enum rj_exit status = rj_walk_open(walk, rj_args_operand(args, 0));
    if (status == RJ_EXIT_OK && (status = rj_walk_log(walk, 0)) == RJ_EXIT_OK) {
        json_t *result = rj_doc_object();
        rj_doc_put_text(result, "directory", rj_args_operand(args, 0));
        rj_doc_put_number(result, "segments", (int64_t)walk->segments.count);
        rj_doc_put_number(result, "on_disk_bytes",
                          (int64_t)rj_segments_allocated_bytes(&walk->segments));
        rj_doc_put_number(result, "end_position", (int64_t)walk->end);
        rj_doc_put(result, "kinds", count_kinds(&audit));
        rj_doc_put(result, "damage", walk->damage);
        json_t *findings = rj_doc_put_array(result, "findings");
        judge_log(walk, findings);
        walk->visit = NULL;
        judge_checkpoint(walk, "checkpoint", findings);
        judge_checkpoint(walk, "checkpoint.old", findings);
        judge_key_index(walk, findings);
        rj_show_json(result);
        rj_show_record(result, "directory segments on_disk_bytes");
        rj_show_gap();
        rj_show_table(json_object_get(result, "kinds"), "kind entries size_bytes");
        rj_show_gap();
        rj_findings_show(findings);
        status = rj_findings_status(findings, RJ_GRADE_PROBLEM);
    }
    rj_walk_close(walk);
    return status;
}
