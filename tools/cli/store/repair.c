/* `ramjet store repair`: lets a store start after damage has taken a decision. */
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "store/os/linux_disk.h"
#include "store/os/report.h"
#include "store/store.h"
#include "tools/cli/output/findings.h"
#include "tools/cli/output/show.h"
#include "tools/cli/store/walk.h"
#include "tools/cli/usage/args.h"

static json_t *findings;

static void keep_report(enum rj_level level, const char *message)
{
    if (level != RJ_INFO) {
        rj_findings_add(findings, level == RJ_ERROR ? RJ_GRADE_PROBLEM : RJ_GRADE_WARNING, "store",
                        "%s", message);
    }
}

static enum rj_err repair_directory(const char *path, struct rj_repair *repair)
{
    /* It takes no limit on space, and leaves the key index as it is. */
    static const struct rj_store_settings settings = {
        .shard_count = 1,
        .segment_bytes = 32 * RJ_MIB,
        .buffer_bytes = 32 * RJ_MIB,
        .cache_bytes = 16 * RJ_MIB,
        .index_bytes = RJ_GIB,
        .queue_bytes = UINT64_MAX,
        .catalog_bytes = UINT64_MAX,
        .key_index = true,
    };
    struct rj_disk *disk = NULL;
    enum rj_err err = rj_linux_disk_create(path, &disk);
    if (err == RJ_OK) {
        err = rj_store_repair(&settings, disk, rj_clock_read(), repair);
        rj_linux_disk_destroy(disk);
    }
    return err;
}

/* It is a store, no broker has it, and the files that a repair writes will be the broker's. */
static enum rj_exit check_directory(const char *path)
{
    struct rj_walk walk = {0};
    enum rj_exit status = rj_walk_open(&walk, path);
    rj_walk_close(&walk);
    struct stat directory;
    if (status == RJ_EXIT_OK && stat(path, &directory) == 0 && directory.st_uid != geteuid()) {
        return rj_cli_fail(RJ_EXIT_FAILED,
                           "\"%s\" belongs to another user, who could not read the new files; run "
                           "this as that user",
                           path);
    }
    return status;
}

enum rj_exit rj_run_store_repair(const struct rj_args *args)
{
    const char *path = rj_args_operand(args, 0);
    enum rj_exit status = check_directory(path);
    if (status != RJ_EXIT_OK ||
        (status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES),
                                 "Accept what damage took from \"%s\", and delete any account that "
                                 "may have been revoked",
                                 path)) != RJ_EXIT_OK) {
        return status;
    }
    struct rj_repair repair = {0};
    const char *fate = rj_args_text(args, RJ_OPT_TIMERS);
    if (fate != NULL) {
        repair.timers = strcasecmp(fate, "drop") == 0 ? RJ_TIMERS_DROP : RJ_TIMERS_KEEP;
    }
    json_t *result = rj_doc_object();
    findings = rj_doc_put_array(result, "findings");
    rj_report_redirect(keep_report);
    enum rj_err err = repair_directory(path, &repair);
    if (err == RJ_OK) {
        rj_findings_add(findings, RJ_GRADE_OK, "repair",
                        repair.needed ? "The store is repaired, and the broker can start."
                                      : "The store needs no repair, and the broker can start.");
    }
    rj_doc_put_flag(result, "repaired", err == RJ_OK && repair.needed);
    rj_doc_put_number(result, "accounts_deleted", (int64_t)repair.revoked_count);
    rj_doc_put_number(result, "topics_renamed", (int64_t)repair.rescued_count);
    rj_doc_put_number(result, "timers_dropped", (int64_t)repair.dropped_count);
    rj_show_json(result);
    rj_show_record(result, "accounts_deleted topics_renamed timers_dropped");
    rj_show_gap();
    rj_findings_show(findings);
    if (err == RJ_ERR_INVALID) {
        return rj_args_refuse(args, "this repair needs --timers");
    }
    return err == RJ_OK
               ? RJ_EXIT_OK
               : rj_cli_fail(RJ_EXIT_FAILED, "cannot repair \"%s\": %s", path, rj_err_text(err));
}
