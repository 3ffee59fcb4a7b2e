#include "tools/cli/doctor/disk.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tools/cli/output/findings.h"
#include "tools/cli/output/text.h"

/* The defaults of store.min_free and of two segments. */
#define LEAST_FREE_BYTES (RJ_GIB + 512 * RJ_MIB)

struct mount {
    const char *device; /* "MAJOR:MINOR" */
    const char *point;
    const char *type;
    struct rj_slice options; /* Of the mount, and of its file system. */
};

/* The real path of `directory`, or of the nearest directory above it that exists. */
static const char *resolve(const char *directory)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s", directory);
    char *at = path;
    while (realpath(at, real) == NULL) {
        if (strcmp(at, ".") == 0) {
            return "/";
        }
        at = dirname(at);
    }
    return rj_scratch_format("%s", real);
}

/* The kernel writes a space in a path as \040. */
static const char *unescape(struct rj_slice text)
{
    struct rj_builder path = rj_builder_growing();
    for (size_t i = 0; i < text.len; i++) {
        const uint8_t *at = text.data + i;
        bool escaped = at[0] == '\\' && i + 3 < text.len;
        rj_builder_u8(&path, escaped ? (uint8_t)((at[1] & 7) << 6 | (at[2] & 7) << 3 | (at[3] & 7))
                                     : at[0]);
        i += escaped ? 3 : 0;
    }
    return rj_scratch_finish(&path);
}

static struct mount mount_of(const struct rj_site *site, const char *path)
{
    struct mount best = {.point = ""};
    for (struct rj_slice rest = rj_slice_of_text(rj_site_read(site, "/proc/self/mountinfo"));
         rest.len > 0;) {
        struct rj_slice line = rj_slice_cut(&rest, '\n');
        struct rj_slice words[6];
        for (size_t i = 0; i < RJ_COUNT_OF(words); i++) {
            words[i] = rj_slice_cut(&line, ' ');
        }
        while (line.len > 0 && !rj_slice_equal(rj_slice_cut(&line, ' '), RJ_LITERAL("-"))) {
        }
        const char *point = unescape(words[4]);
        size_t len = strlen(point);
        if (len > 0 && len >= strlen(best.point) && strncmp(path, point, len) == 0 &&
            (len == 1 || path[len] == '/' || path[len] == '\0')) {
            best = (struct mount){
                rj_scratch_text(words[2]), point, rj_scratch_text(rj_slice_cut(&line, ' ')), {0}};
            (void)rj_slice_cut(&line, ' ');
            best.options = rj_slice_of_text(
                rj_scratch_format("%.*s,%.*s", RJ_SLICE_ARGS(words[5]), RJ_SLICE_ARGS(line)));
        }
    }
    return best;
}

static void check_file_system(const struct mount *mount, const char *path, json_t *findings)
{
    struct rj_slice type = rj_slice_of_text(mount->type);
    if (rj_slice_lists(RJ_LITERAL("tmpfs ramfs"), ' ', type)) {
        rj_findings_add(findings, RJ_GRADE_PROBLEM, "file-system",
                        "%s is in memory (%s), so a reboot loses every message.", path,
                        mount->type);
        rj_findings_advise(findings, "Put store.dir on a disk.");
    } else if (rj_slice_lists(mount->options, ',', RJ_LITERAL("ro"))) {
        rj_findings_add(findings, RJ_GRADE_PROBLEM, "file-system", "%s is mounted read-only.",
                        mount->point);
        rj_findings_advise(findings, "Choose another store.dir.");
    } else if (rj_slice_lists(mount->options, ',', RJ_LITERAL("nobarrier")) ||
               rj_slice_lists(mount->options, ',', RJ_LITERAL("barrier=0"))) {
        rj_findings_add(
            findings, RJ_GRADE_PROBLEM, "file-system",
            "%s is mounted without barriers, so a power cut can lose acknowledged messages.",
            mount->point);
        rj_findings_advise(findings, "mount -o remount,barrier=1 %s", mount->point);
    } else if (rj_slice_lists(RJ_LITERAL("ext4 xfs"), ' ', type)) {
        rj_findings_add(findings, RJ_GRADE_OK, "file-system", "%s is on %s.", path, mount->type);
    } else {
        rj_findings_add(findings, RJ_GRADE_WARNING, "file-system",
                        "%s is on %s, where direct, synced writes may be slow.", path, mount->type);
        rj_findings_advise(findings, "Put store.dir on a local ext4 or XFS volume.");
    }
}

static void check_device(const struct rj_site *site, const struct mount *mount, json_t *findings)
{
    /* A partition's queue is that of the disk above it. */
    const char *up =
        rj_site_read(site, "/sys/dev/block/%s/partition", mount->device)[0] ? "/.." : "";
    if (rj_site_number(
            rj_site_read(site, "/sys/dev/block/%s%s/queue/rotational", mount->device, up)) == 1) {
        rj_findings_add(findings, RJ_GRADE_NOTE, "disk",
                        "The disk says that it spins, as virtual ones often do.");
        rj_findings_advise(findings, "If it does, each send waits for a turn of it. Use flash.");
    }
    if (strstr(rj_site_read(site, "/sys/dev/block/%s%s/queue/scheduler", mount->device, up),
               "[bfq]") != NULL) {
        rj_findings_add(findings, RJ_GRADE_WARNING, "scheduler",
                        "The disk's scheduler is bfq, which delays synced writes.");
        rj_findings_advise(findings, "echo none > /sys/dev/block/%s%s/queue/scheduler",
                           mount->device, up);
    }
}

static void check_space(const char *path, json_t *findings)
{
    struct statvfs status;
    if (statvfs(path, &status) == 0 && status.f_blocks > 0) {
        uint64_t free_bytes = (uint64_t)status.f_bavail * status.f_frsize;
        bool enough = free_bytes >= LEAST_FREE_BYTES;
        rj_findings_add(findings, enough ? RJ_GRADE_OK : RJ_GRADE_PROBLEM, "space",
                        "It has %s free.", rj_text_size((int64_t)free_bytes));
        if (!enough) {
            rj_findings_advise(
                findings, "Sends are refused below store.min_free, 1 GiB by default. Make room.");
        }
    }
    if (access(path, W_OK) != 0) {
        rj_findings_add(findings, RJ_GRADE_WARNING, "access", "This user cannot write to %s.",
                        path);
        rj_findings_advise(findings, "Make sure that the broker's user can.");
    }
}

void rj_doctor_check_disk(const struct rj_site *site, const char *directory, json_t *findings)
{
    bool here = site->root[0] == '\0';
    const char *path = here ? resolve(directory) : directory[0] == '/' ? directory : "/";
    struct mount mount = mount_of(site, path);
    if (mount.type != NULL) {
        check_file_system(&mount, path, findings);
        check_device(site, &mount, findings);
    } else {
        rj_findings_add(findings, RJ_GRADE_NOTE, "file-system", "The file system of %s is unknown.",
                        path);
    }
    if (here) {
        check_space(path, findings);
    }
}
