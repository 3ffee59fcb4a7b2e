/* The follower that has no store: it replaces the directory's files with a leader's shipment. One
 * that is cut short starts again. */
#include <inttypes.h>
#include <stdlib.h>

#include "store/keys/file.h"
#include "store/os/region.h"
#include "store/os/report.h"
#include "store/replica/decrees.h"
#include "store/replica/follower.h"
#include "store/upkeep/checkpoint.h"

struct copier {
    struct rj_follower follower;
    struct rj_disk *disk;
    uint8_t *memory; /* RJ_PIECE_BYTES. */
    uint64_t segment_bytes;
    uint64_t end; /* Of the last piece. */
    uint64_t copied_bytes;
    int file; /* That piece's segment, or -1. */
};

static struct copier *copier_of(struct rj_follower *follower)
{
    return RJ_CONTAINER_OF(follower, struct copier, follower);
}

static void note_doomed(void *names, const char *name)
{
    uint64_t position = 0;
    if (rj_segment_parse_name(name, &position) || rj_key_file_parse_name(name, &position) ||
        strncmp(name, RJ_CHECKPOINT_NAME, strlen(RJ_CHECKPOINT_NAME)) == 0) {
        rj_builder_put(names, rj_slice_of(name, strlen(name) + 1));
    }
}

static enum rj_err wipe(struct rj_disk *disk)
{
    struct rj_builder names = rj_builder_growing();
    enum rj_err err = disk->list(disk, note_doomed, &names);
    err = names.failed ? RJ_ERR_NO_MEMORY : err;
    for (size_t at = 0; err == RJ_OK && at < names.len; at += strlen((char *)names.data + at) + 1) {
        err = disk->remove(disk, (char *)names.data + at);
    }
    rj_builder_fini(&names);
    return err == RJ_OK ? disk->sync_directory(disk) : err;
}

static enum rj_err close_segment(struct copier *copier)
{
    enum rj_err err = RJ_OK;
    if (copier->file >= 0) {
        err = copier->disk->sync(copier->disk, copier->file);
        copier->disk->close(copier->disk, copier->file);
        copier->file = -1;
    }
    return err;
}

static enum rj_err begin(struct copier *copier, const struct rj_memo *memo, struct rj_slice body)
{
    struct rj_replica *replica = copier->follower.replica;
    struct rj_membership next = {
        .group_id = memo->a,
        .store_id = replica->membership.store_id,
        .fitness = RJ_FIT_FOR_NOTHING,
    };
    enum rj_err err = rj_follower_read_lineage(&copier->follower, body, &next.lineage);
    if (err != RJ_OK || memo->a == 0 || !rj_is_segment_size(memo->b)) {
        return err != RJ_OK ? err : RJ_ERR_MALFORMED;
    }
    rj_report(RJ_INFO, "copying the leader's store");
    (void)close_segment(copier);
    copier->segment_bytes = memo->b;
    copier->end = copier->copied_bytes = 0;
    copier->follower.is_welcome = true;
    replica->membership = next;
    replica->has_log = false;
    replica->end = replica->committed = 0;
    err = rj_replica_save(replica);
    return err == RJ_OK ? wipe(copier->disk) : err;
}

static enum rj_err place(struct rj_follower *follower, uint8_t **out)
{
    struct copier *copier = copier_of(follower);
    const struct rj_memo *memo = &follower->wire.memo;
    *out = copier->memory;
    bool sound = memo->kind == RJ_MEMO_PIECE && memo->bytes > 0 && memo->bytes <= RJ_PIECE_BYTES &&
                 memo->a >= copier->end && rj_disk_is_aligned(memo->a, *out, memo->bytes) &&
                 memo->a % copier->segment_bytes + memo->bytes <= copier->segment_bytes;
    return sound ? RJ_OK : RJ_ERR_MALFORMED;
}

static enum rj_err write_piece(struct copier *copier, uint64_t position, struct rj_slice piece)
{
    struct rj_disk *disk = copier->disk;
    uint64_t base = rj_align_down(position, copier->segment_bytes);
    enum rj_err err = copier->end <= base ? close_segment(copier) : RJ_OK;
    if (err == RJ_OK && copier->file < 0 &&
        (err = rj_segment_open(disk, base, RJ_OPEN_CREATE, &copier->file)) != RJ_OK) {
        copier->file = -1;
    }
    copier->end = position + piece.len;
    copier->copied_bytes += piece.len;
    return err == RJ_OK ? disk->write(disk, copier->file, position - base, piece.data, piece.len)
                        : err;
}

static enum rj_err finish(struct copier *copier, uint64_t end)
{
    struct rj_replica *replica = copier->follower.replica;
    enum rj_err err = close_segment(copier);
    if (err != RJ_OK || (err = copier->disk->sync_directory(copier->disk)) != RJ_OK) {
        return err;
    }
    rj_report(RJ_INFO, "copied %" PRIu64 " MiB", copier->copied_bytes / RJ_MIB);
    replica->membership.fitness = RJ_FIT;
    replica->membership.accepted_before = end;
    copier->follower.is_spent = true;
    err = rj_replica_save(replica);
    return err == RJ_OK ? RJ_ERR_CLOSED : err;
}

static enum rj_err take(struct rj_follower *follower, const struct rj_memo *memo,
                        struct rj_slice body)
{
    switch (memo->kind) {
    case RJ_MEMO_COPY:
        return begin(copier_of(follower), memo, body);
    case RJ_MEMO_PIECE:
        return write_piece(copier_of(follower), memo->a, body);
    case RJ_MEMO_COPIED:
        return finish(copier_of(follower), memo->a);
    default:
        return RJ_ERR_MALFORMED;
    }
}

/* The log can do without a checkpoint that is damaged. */
static enum rj_err deliver(struct rj_follower *follower, const struct rj_memo *memo)
{
    struct rj_flush anchor;
    struct rj_slice entries;
    enum rj_err err = RJ_OK;
    if (memo->a == RJ_DECREE_CHECKPOINT &&
        rj_checkpoint_parse(rj_builder_slice(&follower->parts), &anchor, &entries) == RJ_OK) {
        err = rj_checkpoint_write(copier_of(follower)->disk, &anchor, &entries, 1);
    }
    follower->parts.len = 0;
    return err;
}

static void destroy(struct rj_follower *follower)
{
    struct copier *copier = copier_of(follower);
    (void)close_segment(copier);
    rj_region_unmap(copier->memory, RJ_PIECE_BYTES);
    free(copier);
}

enum rj_err rj_copier_create(struct rj_replica *replica, struct rj_follower **out)
{
    static const struct rj_follower_ways ways = {NULL, place, take, deliver, destroy};
    struct copier *copier = malloc(sizeof *copier);
    uint8_t *memory = copier != NULL ? rj_region_map(RJ_PIECE_BYTES, false) : NULL;
    if (memory == NULL) {
        free(copier);
        return RJ_ERR_NO_MEMORY;
    }
    *copier = (struct copier){
        .follower = {.replica = replica, .ways = &ways},
        .disk = replica->disk,
        .memory = memory,
        .file = -1,
    };
    *out = &copier->follower;
    return RJ_OK;
}
