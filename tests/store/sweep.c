#include "tests/store/sweep.h"

#include "store/keys/terms.h"

enum {
    MAX_CHAINS = 4096,
    CHAIN_FRAMES = 6,
};

static struct {
    uint64_t chains[MAX_CHAINS];
    unsigned count;
    const void *story_frame; /* NULL while nothing is to fail. */
    struct rj_disk disk;
    void (*submit)(struct rj_disk_queue *queue, struct rj_disk_io *io);
} state;

__attribute__((noinline, no_sanitize("address"))) static bool fails(void)
{
    if (state.story_frame == NULL) {
        return false;
    }
    uint64_t chain = 0;
    void *const *frame = __builtin_frame_address(0);
    for (unsigned i = 0; i < CHAIN_FRAMES && (const void *)frame < state.story_frame; i++) {
        chain = rj_mix(chain + (uintptr_t)frame[1]);
        frame = frame[0];
    }
    for (unsigned i = 0; i < state.count; i++) {
        if (state.chains[i] == chain) {
            return false;
        }
    }
    assert_true(state.count < MAX_CHAINS);
    state.chains[state.count++] = chain;
    state.story_frame = NULL;
    return true;
}

/* The test doubles allocate with `realloc` alone, which is left as it is. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*,bugprone-macro-parentheses,readability-*) */
#define WRAP(name, parameters, arguments)                \
    void *__real_##name parameters;                      \
    void *__wrap_##name parameters;                      \
    void *__wrap_##name parameters                       \
    {                                                    \
        return fails() ? NULL : __real_##name arguments; \
    }
WRAP(malloc, (size_t bytes), (bytes))
WRAP(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes))
WRAP(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(rj_region_map, (size_t bytes, bool huge), (bytes, huge))

bool __real_rj_builder_grow(struct rj_builder *out, size_t count);
bool __wrap_rj_builder_grow(struct rj_builder *out, size_t count);
bool __wrap_rj_builder_grow(struct rj_builder *out, size_t count)
{
    out->failed |= fails();
    return __real_rj_builder_grow(out, count);
}

__typeof__(rj_log_reserve) __real_rj_log_reserve, __wrap_rj_log_reserve;
enum rj_err __wrap_rj_log_reserve(struct rj_log *log, struct rj_log_user *user, enum rj_tier tier,
                                  uint64_t bytes, uint64_t *position)
{
    return fails() ? RJ_ERR_DISK_FULL : __real_rj_log_reserve(log, user, tier, bytes, position);
}

/* For the decompressors, whose allocations are their libraries' own. */
__typeof__(rj_term_walk_begin) __real_rj_term_walk_begin, __wrap_rj_term_walk_begin;
enum rj_err __wrap_rj_term_walk_begin(struct rj_term_walk *walk, const struct rj_entry *entry,
                                      struct rj_inflater *inflater)
{
    enum rj_err err = __real_rj_term_walk_begin(walk, entry, inflater);
    return fails() ? RJ_ERR_NO_MEMORY : err;
}

#define DISK_CALLS(X)                                                                              \
    X(open, (disk, name, mode, file), const char *name, enum rj_open_mode mode, int *file)         \
    X(read, (disk, file, at, data, bytes), int file, uint64_t at, void *data, size_t bytes)        \
    X(write, (disk, file, at, data, bytes), int file, uint64_t at, const void *data, size_t bytes) \
    X(sync, (disk, file), int file)                                                                \
    X(size, (disk, file, out), int file, struct rj_file_size *out)                                 \
    X(allocate, (disk, file, bytes), int file, uint64_t bytes)                                     \
    X(punch, (disk, file, at, bytes), int file, uint64_t at, uint64_t bytes)                       \
    X(rename, (disk, from, to), const char *from, const char *to)                                  \
    X(remove, (disk, name), const char *name)                                                      \
    X(sync_directory, (disk))                                                                      \
    X(list, (disk, visit, context), rj_name_visitor *visit, void *context)                         \
    X(free_bytes, (disk, out), uint64_t *out)

#define X(call, arguments, ...)                                            \
    static enum rj_err failing_##call(struct rj_disk *disk, ##__VA_ARGS__) \
    {                                                                      \
        return fails() ? RJ_ERR_IO : state.disk.call arguments;            \
    }
DISK_CALLS(X)
#undef X
/* NOLINTEND(bugprone-reserved-identifier,cert-*,bugprone-macro-parentheses,readability-*) */

static void failing_submit(struct rj_disk_queue *queue, struct rj_disk_io *io)
{
    if (fails()) {
        rj_test_disk_fail(rig->disk, io->write ? RJ_TEST_DISK_WRITE : RJ_TEST_DISK_READ, RJ_ERR_IO,
                          1);
    }
    state.submit(queue, io);
}

static void intercept_disk(void)
{
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    state.disk = *disk;
#define X(call, ...) disk->call = failing_##call;
    DISK_CALLS(X)
#undef X
    state.submit = rig->writer.queue->submit;
    rig->writer.queue->submit = failing_submit;
    for (unsigned i = 0; i < RJ_TEST_MAX_SHARDS; i++) {
        rig->shards[i].queue->submit = failing_submit;
    }
}

unsigned sweep(struct story story)
{
    state.count = 0;
    for (bool failed = true; failed;) {
        renew_rig(1);
        intercept_disk();
        story.prepare();
        state.story_frame = __builtin_frame_address(0);
        story.act();
        failed = state.story_frame == NULL;
        state.story_frame = NULL;
        story.check();
    }
    return state.count;
}

enum rj_err open_at_last(void)
{
    return rj_test_store_open(rig) == RJ_OK ? RJ_OK : rj_test_store_open(rig);
}

bool survives(enum rj_err err)
{
    if (err == RJ_ERR_WAIT || rj_store_failed(rig->store)) {
        assert_true(rj_store_failed(rig->store));
        crash_and_open();
    }
    return err == RJ_OK;
}
