#include "store/replica/membership.h"

#include "codec/base/assert.h"
#include "store/log/segments.h"
#include "store/os/region.h"
#include "store/os/report.h"
#include "store/os/whole.h"

#define MAGIC "RAMJETMB"
#define UNFINISHED_NAME RJ_MEMBERSHIP_NAME ".new"

enum {
    CHECKSUM_AT = 8,
    CHECKED_FROM = 12,
    LINEAGE_AT = 68
};

static_assert(LINEAGE_AT + RJ_MAX_LINEAGE_BYTES <= RJ_BLOCK_BYTES, "the file is one block");

static uint32_t checksum_of(const uint8_t *block)
{
    return rj_checksum(UINT32_MAX,
                       rj_slice_of(block + CHECKED_FROM, RJ_BLOCK_BYTES - CHECKED_FROM));
}

static enum rj_err decode(const uint8_t *block, struct rj_membership *out)
{
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(block, RJ_BLOCK_BYTES));
    struct rj_slice magic = rj_cursor_take(&cur, sizeof MAGIC - 1);
    if (!rj_slice_equal(magic, RJ_LITERAL(MAGIC)) || rj_cursor_le32(&cur) != checksum_of(block)) {
        return RJ_ERR_DAMAGED;
    }
    if (rj_cursor_le32(&cur) != RJ_FORMAT_VERSION) {
        return RJ_ERR_UNSUPPORTED;
    }
    out->group_id = rj_cursor_le64(&cur);
    out->store_id = rj_cursor_le64(&cur);
    out->accepted_before = rj_cursor_le64(&cur);
    out->cut_start = rj_cursor_le64(&cur);
    out->cut_end = rj_cursor_le64(&cur);
    out->segment_bytes = rj_cursor_le64(&cur);
    uint32_t fitness = rj_cursor_le32(&cur);
    rj_lineage_take(&cur, &out->lineage);
    if (cur.failed || fitness > RJ_FIT_FOR_NOTHING ||
        (out->cut_start < out->cut_end && !rj_is_segment_size(out->segment_bytes))) {
        return RJ_ERR_DAMAGED;
    }
    out->fitness = (enum rj_fitness)fitness;
    return RJ_OK;
}

enum rj_err rj_membership_load(struct rj_disk *disk, struct rj_membership *out)
{
    uint8_t *image = NULL;
    size_t bytes = 0;
    enum rj_err err = rj_whole_read(disk, RJ_MEMBERSHIP_NAME, &image, &bytes);
    if (err == RJ_OK) {
        err = decode(image, out);
        rj_region_unmap(image, bytes);
    }
    if (err == RJ_ERR_UNSUPPORTED) {
        rj_report(RJ_ERROR,
                  "a newer release of Ramjet wrote the store's file \"" RJ_MEMBERSHIP_NAME "\"");
    } else if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        rj_report(RJ_ERROR,
                  "cannot read the store's file \"" RJ_MEMBERSHIP_NAME
                  "\" (%s); empty store.dir to "
                  "copy the store from its replica group, or delete the file to run it alone",
                  rj_err_text(err));
    }
    return err;
}

enum rj_err rj_membership_save(struct rj_disk *disk, const struct rj_membership *membership)
{
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES] = {0};
    struct rj_builder out = rj_builder_over(block, sizeof block);
    rj_builder_put(&out, RJ_LITERAL(MAGIC));
    rj_builder_le32(&out, 0);
    rj_builder_le32(&out, RJ_FORMAT_VERSION);
    rj_builder_le64(&out, membership->group_id);
    rj_builder_le64(&out, membership->store_id);
    rj_builder_le64(&out, membership->accepted_before);
    rj_builder_le64(&out, membership->cut_start);
    rj_builder_le64(&out, membership->cut_end);
    rj_builder_le64(&out, membership->segment_bytes);
    rj_builder_le32(&out, membership->fitness);
    rj_lineage_put(&membership->lineage, &out);
    rj_store_le32(block + CHECKSUM_AT, checksum_of(block));

    enum rj_err err = rj_whole_write(disk, UNFINISHED_NAME, block, sizeof block);
    if (err == RJ_OK) {
        err = disk->rename(disk, UNFINISHED_NAME, RJ_MEMBERSHIP_NAME);
    }
    return err == RJ_OK ? disk->sync_directory(disk) : err;
}
