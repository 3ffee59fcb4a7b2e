/* Takes the input as a recipe for a store's files, with their checksums made good, and then opens
 * the store, uses all that is in it and opens it again.
 *
 * The recipe is a series of steps. Each is a byte that names it, and what that step reads. */
#include "codec/base/cursor.h"
#include "store/keys/search.h"
#include "store/shard/halves.h"
#include "store/shard/internal.h"
#include "store/upkeep/checkpoint.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_store.h"

#define SALT (UINT64_C(1) << 63 | 0x5a17)
#define SEGMENT_BYTES (128 * RJ_KIB)
#define FLUSH_BYTES (4 * RJ_BLOCK_BYTES)

enum {
    MAX_STEPS = 64,
    MAX_SEGMENTS = 3,
    MAX_QUEUES_READ = 16,
    MAX_POSTINGS = 64,
};

enum step {
    LOG_ENTRY,
    END_FLUSH,
    END_SEGMENT,
    SAVE_ENTRY,
    CHECKPOINT,
    KEY_FILE,
    FORGE_FLUSH,
    FLIP,
    ECHO,
    STEP_COUNT
};

struct recipe {
    _Alignas(RJ_BLOCK_BYTES) uint8_t blocks[FLUSH_BYTES];
    struct rj_cursor input;
    struct rj_test_store *rig;
    struct rj_flush open;
    struct rj_flush last;
    struct rj_builder saved;
    bool has_key_file;
    /* Changes the next flush's header, before its checksum is made. */
    size_t forged_at;
    uint8_t forged_by;
};

static void write_file(struct recipe *recipe, const char *name, uint64_t at, const void *data,
                       size_t bytes)
{
    struct rj_disk *disk = rj_test_disk_interface(recipe->rig->disk);
    int file = -1;
    enum rj_err err = disk->open(disk, name, at == 0 ? RJ_OPEN_CREATE : RJ_OPEN_WRITE, &file);
    RJ_ASSERT(err == RJ_OK);
    err = disk->write(disk, file, at, data, bytes);
    RJ_ASSERT(err == RJ_OK);
    disk->close(disk, file);
}

static struct rj_entry take_entry(struct rj_cursor *cur)
{
    struct rj_entry entry = {.kind = rj_cursor_u8(cur)};
    entry.key = rj_cursor_le64(cur);
    entry.offset = rj_cursor_le64(cur);
    entry.time_ms = rj_cursor_le64(cur);
    entry.tag = rj_cursor_le32(cur);
    entry.count = rj_cursor_u8(cur);
    entry.payload = rj_cursor_take(cur, rj_cursor_le16(cur));
    return entry;
}

static void log_entry(struct recipe *recipe, struct rj_entry entry)
{
    struct rj_flush *flush = &recipe->open;
    entry.position = flush->entries_end;
    if (rj_entry_end(&entry) - flush->position <= FLUSH_BYTES) {
        rj_entry_write(recipe->blocks + (entry.position - flush->position), &entry, SALT);
        flush->entries_end = rj_entry_end(&entry);
        rj_stakes_add(&flush->tally, &entry);
    }
}

static void end_flush(struct recipe *recipe, bool ends_segment)
{
    struct rj_flush *flush = &recipe->open;
    uint64_t end = rj_align_up(flush->entries_end, RJ_BLOCK_BYTES);
    bool rolls = (ends_segment && end < (MAX_SEGMENTS - 1) * SEGMENT_BYTES) ||
                 end % SEGMENT_BYTES + FLUSH_BYTES > SEGMENT_BYTES;
    flush->next = rolls ? rj_align_up(end, flush->segment_bytes) : end;
    flush->durable = flush->position;
    flush->prior_tally = flush->durable_tally = recipe->last.tally;
    rj_flush_write(recipe->blocks, flush);

    recipe->blocks[recipe->forged_at] ^= recipe->forged_by;
    recipe->forged_by = 0;
    rj_store_le32(recipe->blocks,
                  rj_checksum(UINT32_MAX, rj_slice_of(recipe->blocks + 4, RJ_FLUSH_BYTES - 4)));
    char name[RJ_FILE_NAME_BYTES];
    uint64_t base = rj_align_down(flush->position, flush->segment_bytes);
    write_file(recipe, rj_segment_name(base, name), flush->position - base, recipe->blocks,
               end - flush->position);
    memset(recipe->blocks, 0, end - flush->position);

    recipe->last = *flush;
    flush->position = flush->next;
    flush->entries_end = flush->position + RJ_FLUSH_BYTES;
}

static void save_entry(struct recipe *recipe)
{
    struct rj_entry entry = take_entry(&recipe->input);
    entry.position = rj_cursor_le32(&recipe->input);
    rj_entry_put(&recipe->saved, &entry, SALT);
}

static void write_checkpoint(struct recipe *recipe)
{
    struct rj_slice entries = rj_builder_slice(&recipe->saved);
    size_t cut_bytes = rj_cursor_u8(&recipe->input);
    entries.len -= rj_min(entries.len, cut_bytes);
    enum rj_err err =
        rj_checkpoint_write(rj_test_disk_interface(recipe->rig->disk), &recipe->last, &entries, 1);
    RJ_ASSERT(err == RJ_OK);
}

static struct rj_term searched_term(void)
{
    return (struct rj_term){RJ_TERM_KEY, RJ_LITERAL("key")};
}

static void write_key_file(struct recipe *recipe)
{
    static _Alignas(RJ_BLOCK_BYTES) uint8_t image[RJ_BLOCK_BYTES + RJ_KEY_PAGE_BYTES];
    struct rj_cursor *cur = &recipe->input;
    uint64_t postings[MAX_POSTINGS];
    struct rj_key_header header = {.posting_count = rj_cursor_u8(cur) % MAX_POSTINGS};
    header.slices[0].last_ms = RJ_NEVER;
    for (size_t i = 0; i < header.posting_count; i++) {
        postings[i] = rj_posting(rj_term_hash(searched_term(), 1, SALT), rj_cursor_le32(cur));
    }
    rj_key_file_compose(&header, SALT, postings, image);
    size_t at = rj_cursor_le16(cur) % RJ_BLOCK_BYTES;
    image[at] ^= rj_cursor_u8(cur);
    rj_store_le32(image + 8, rj_checksum(UINT32_MAX, rj_slice_of(image + 12, RJ_BLOCK_BYTES - 12)));
    char name[RJ_FILE_NAME_BYTES];
    write_file(recipe, rj_key_file_name(0, name), 0, image, rj_key_file_bytes(&header));
    recipe->has_key_file = true;
}

/* Damages the last flush, or the block that it ends in. */
static void flip(struct recipe *recipe)
{
    const struct rj_flush *last = &recipe->last;
    uint64_t base = rj_align_down(last->position, last->segment_bytes);
    uint64_t bytes = rj_align_up(last->entries_end, RJ_BLOCK_BYTES) - last->position;
    uint64_t bit = rj_cursor_le32(&recipe->input);
    char name[RJ_FILE_NAME_BYTES];
    rj_test_disk_flip_bit(recipe->rig->disk, rj_segment_name(base, name),
                          last->position - base + bit / 8 % bytes, bit % 8);
}

static void follow(struct recipe *recipe)
{
    end_flush(recipe, false);
    for (unsigned i = 0; i < MAX_STEPS && recipe->input.rest.len > 0; i++) {
        enum step step = rj_cursor_u8(&recipe->input) % STEP_COUNT;
        switch (step) {
        case LOG_ENTRY:
            log_entry(recipe, take_entry(&recipe->input));
            break;
        case ECHO:
            log_entry(recipe, (struct rj_entry){.kind = RJ_ENTRY_ECHO,
                                                .payload = rj_builder_slice(&recipe->saved)});
            break;
        case SAVE_ENTRY:
            save_entry(recipe);
            break;
        case CHECKPOINT:
            write_checkpoint(recipe);
            break;
        case KEY_FILE:
            write_key_file(recipe);
            break;
        case FORGE_FLUSH:
            recipe->forged_at = rj_cursor_u8(&recipe->input) % RJ_FLUSH_BYTES;
            recipe->forged_by = rj_cursor_u8(&recipe->input);
            break;
        case FLIP:
            flip(recipe);
            break;
        default:
            end_flush(recipe, step == END_SEGMENT);
        }
    }
    end_flush(recipe, false);
}

static enum rj_err read_queue(struct rj_shard *shard, const struct rj_queue *queue)
{
    static struct rj_selection selection;
    selection.offset = 0;
    selection.max_count = 8;
    selection.max_bytes = RJ_MIB;
    enum rj_err err = rj_shard_select(shard, queue, &selection);
    for (size_t i = 0; err == RJ_OK && i < selection.count; i++) {
        struct rj_entry entry;
        err = rj_shard_load(shard, &selection.items[i], shard->scratch, &entry);
        err = err == RJ_ERR_DAMAGED ? RJ_OK : err;
    }
    return err;
}

static enum rj_err read_all(struct rj_test_job *job, struct rj_shard *shard)
{
    (void)job;
    bool waits = false;
    const struct rj_map_node *node = shard->queues.first;
    for (unsigned i = 0; node != NULL && i < MAX_QUEUES_READ; i++, node = rj_map_next(node)) {
        waits |= read_queue(shard, (const struct rj_queue *)node) == RJ_ERR_WAIT;
    }
    struct rj_pending_timer timer;
    waits |= rj_shard_next_timer(shard, &(struct rj_timer_walk){0}, &timer) == RJ_ERR_WAIT;
    struct rj_half half;
    enum rj_err err = rj_shard_load_lapsed_half(shard, &half);
    err = err == RJ_OK ? rj_shard_commit_half(shard, &half) : err;
    return waits ? RJ_ERR_WAIT : err;
}

/* The key index needs large segments, so it sees the first as one. */
static void search(struct rj_test_store *rig)
{
    struct rj_log log = {
        .disk = rj_test_disk_interface(rig->disk),
        .segment_bytes = RJ_STRETCH_BYTES,
        .salt = SALT,
        .committed = RJ_STRETCH_BYTES,
        .durable = RJ_STRETCH_BYTES,
    };
    struct rj_store_settings settings = {.key_index = true};
    struct rj_segments first = {.items = &(struct rj_segment){0}, .count = 1};
    struct rj_key_index index;
    enum rj_err err = rj_key_index_init(&index, &log, &settings, &first);
    RJ_ASSERT(err == RJ_OK);
    struct rj_search search = {
        .topic_id = 1,
        .term = searched_term(),
        .period = {0, RJ_NEVER},
        .max_count = RJ_MAX_HITS,
    };
    rj_search_begin(&index, &search);
    err = rj_search_step(&index, &search);
    RJ_ASSERT(err == RJ_OK);
    rj_key_index_fini(&index);
}

/* A store that has started, or has been repaired, is not refused for the same damage. */
static void reopen(struct rj_test_store *rig)
{
    enum rj_err err = rj_test_store_open(rig);
    RJ_ASSERT(err != RJ_ERR_DAMAGED);
}

static void use(struct rj_test_store *rig)
{
    struct rj_test_job jobs[RJ_TEST_MAX_SHARDS];
    for (unsigned i = 0; i < rig->shard_count; i++) {
        jobs[i] = (struct rj_test_job){.run = read_all};
        rj_test_store_start(rig, i, &jobs[i]);
    }
    rj_test_store_run_for(rig, 20);
    bool failed = rj_store_failed(rig->store);
    rj_test_store_close(rig);
    if (!failed) {
        reopen(rig);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_test_store *rig = rj_test_store_create(1);
    rig->settings.sync = RJ_SYNC_INTERVAL;
    rig->settings.retention_ms = 1;
    rig->settings.segment_bytes = rig->settings.buffer_bytes = SEGMENT_BYTES;
    rig->settings.cache_bytes = RJ_MIB;
    struct recipe recipe = {
        .input = rj_cursor_over(rj_slice_of(data, size)),
        .rig = rig,
        .open = {.entries_end = RJ_FLUSH_BYTES, .segment_bytes = SEGMENT_BYTES, .salt = SALT},
        .saved = rj_builder_growing(),
    };
    follow(&recipe);
    rj_builder_fini(&recipe.saved);
    if (recipe.has_key_file) {
        search(rig);
    }
    enum rj_err err = rj_test_store_open(rig);
    struct rj_repair repair = {.timers = RJ_TIMERS_DROP};
    if (err == RJ_ERR_DAMAGED && rj_store_repair(&rig->settings, rj_test_disk_interface(rig->disk),
                                                 rig->now, &repair) == RJ_OK) {
        reopen(rig);
    }
    if (rig->store != NULL) {
        use(rig);
    }
    rj_test_store_destroy(rig);
    return 0;
}
