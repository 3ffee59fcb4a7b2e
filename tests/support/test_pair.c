#include "tests/support/test_pair.h"

#include "store/internal.h"
#include "tests/support/test_memory.h"

#define PIPE_BYTES (512 * RJ_KIB)
#define PATIENCE_NS RJ_NS_PER_S

enum {
    MAX_LINKS = 6,
    MAX_EXCHANGES = 40,
};

static enum rj_err send_bytes(struct rj_pipe *pipe, struct rj_slice head, struct rj_slice body,
                              size_t *sent)
{
    struct rj_builder *input = &RJ_CONTAINER_OF(pipe, struct rj_test_end, pipe)->other->input;
    struct rj_slice part = head.len > 0 ? head : body;
    *sent = part.len = rj_min(part.len, PIPE_BYTES - input->len);
    rj_builder_put(input, part);
    return RJ_OK;
}

static enum rj_err receive_bytes(struct rj_pipe *pipe, uint8_t *to, size_t bytes, size_t *received)
{
    struct rj_test_end *end = RJ_CONTAINER_OF(pipe, struct rj_test_end, pipe);
    *received = rj_min(bytes, end->input.len - end->taken);
    memcpy(to, end->input.data + end->taken, *received);
    end->taken += *received;
    if (end->taken == end->input.len) {
        end->taken = end->input.len = 0;
    }
    return RJ_OK;
}

static struct rj_test_end end_facing(struct rj_test_end *other)
{
    return (struct rj_test_end){
        .pipe = {send_bytes, receive_bytes},
        .input = rj_builder_over(rj_test_resize(NULL, PIPE_BYTES), PIPE_BYTES),
        .other = other,
    };
}

static void shrink(struct rj_store_settings *settings)
{
    settings->shard_count = 1;
    settings->segment_bytes = settings->buffer_bytes = RJ_MIN_SEGMENT_BYTES;
    settings->cache_bytes = RJ_MIB;
}

struct rj_test_pair *rj_test_pair_create(struct rj_test_store *leader,
                                         struct rj_test_store *follower)
{
    struct rj_test_pair *pair = aligned_alloc(_Alignof(struct rj_test_pair), sizeof *pair);
    RJ_ASSERT(pair != NULL);
    *pair = (struct rj_test_pair){.leader_rig = leader, .follower_rig = follower};
    pair->leaders_end = end_facing(&pair->followers_end);
    pair->followers_end = end_facing(&pair->leaders_end);
    shrink(&leader->settings);
    shrink(&follower->settings);
    return pair;
}

static void end_link(struct rj_test_pair *pair)
{
    if (pair->relay != NULL) {
        rj_relay_destroy(pair->relay);
        (void)rj_test_disk_drain(pair->follower_rig->disk);
        rj_follower_unlink(pair->follower);
        pair->relay = NULL;
    }
    pair->leaders_end.taken = pair->leaders_end.input.len = 0;
    pair->followers_end.taken = pair->followers_end.input.len = 0;
}

static void stop_follower(struct rj_test_pair *pair)
{
    end_link(pair);
    if (pair->follower != NULL) {
        rj_follower_destroy(pair->follower);
    }
    if (pair->store != NULL) {
        rj_store_close(pair->store);
    }
    pair->follower = NULL;
    pair->store = NULL;
}

void rj_test_pair_depose(struct rj_test_pair *pair)
{
    end_link(pair);
    if (pair->leader_rig->store != NULL) {
        rj_test_disk_power_cut(pair->leader_rig->disk);
        rj_test_store_abandon(pair->leader_rig);
        rj_quorum_fini(&pair->quorum);
    }
}

void rj_test_pair_destroy(struct rj_test_pair *pair)
{
    stop_follower(pair);
    rj_test_pair_depose(pair);
    free(pair->leaders_end.input.data);
    free(pair->followers_end.input.data);
    free(pair);
}

static enum rj_err init(struct rj_replica *replica, struct rj_test_store *rig, const char *name)
{
    return rj_replica_init(replica, rj_test_disk_interface(rig->disk), rj_slice_of_text(name),
                           rj_random_next(&rig->random));
}

enum rj_err rj_test_pair_lead(struct rj_test_pair *pair, uint64_t epoch)
{
    struct rj_test_store *rig = pair->leader_rig;
    struct rj_mandate mandate = {.group_id = RJ_TEST_GROUP_ID, .epoch = epoch};
    struct rj_store *store = NULL;
    rj_test_pair_depose(pair);
    enum rj_err err = init(&pair->leading, rig, "leader");
    if (err != RJ_OK || (err = rj_replica_lead(&pair->leading, &rig->settings, mandate, rig->now,
                                               &store)) != RJ_OK) {
        return err;
    }
    rj_quorum_init(&pair->quorum, store, PATIENCE_NS, pair->bells, pair->bells);
    rj_test_store_adopt(rig, store);
    rj_quorum_count(&pair->quorum, &(struct rj_ids){0}, true);
    return RJ_OK;
}

enum rj_err rj_test_pair_follow(struct rj_test_pair *pair)
{
    struct rj_test_store *rig = pair->follower_rig;
    struct rj_store *store = NULL;
    stop_follower(pair);
    enum rj_err err = init(&pair->following, rig, "follower");
    if (err != RJ_OK) {
        return err;
    }
    err = rj_replica_follow(&pair->following, &rig->settings, rig->now, &store);
    if (err != RJ_OK) {
        return err == RJ_ERR_NOT_FOUND ? rj_copier_create(&pair->following, &pair->follower) : err;
    }
    pair->store = store;
    return rj_mirror_create(&pair->following, store, rig->writer.queue, &pair->follower);
}

enum rj_err rj_test_pair_link(struct rj_test_pair *pair)
{
    uint64_t now_ns = pair->leader_rig->now.mono_ns;
    end_link(pair);
    enum rj_err err = rj_relay_create(&pair->leading, pair->leader_rig->store, &pair->quorum,
                                      &pair->leaders_end.pipe, now_ns, &pair->relay);
    if (err == RJ_OK) {
        rj_follower_link(pair->follower, &pair->followers_end.pipe, PATIENCE_NS, now_ns);
    }
    return err;
}

enum rj_err rj_test_pair_step_relay(struct rj_test_pair *pair)
{
    enum rj_err err = RJ_OK;
    while (err == RJ_OK) {
        err = rj_relay_step(pair->relay, pair->leader_rig->now.mono_ns);
    }
    return err;
}

static bool keeps_house(struct rj_test_pair *pair)
{
    return rj_test_disk_drain(pair->follower_rig->disk) > 0 ||
           (pair->store != NULL && rj_store_maintain(pair->store, pair->leader_rig->now) > 0);
}

enum rj_err rj_test_pair_step_follower(struct rj_test_pair *pair)
{
    enum rj_err err = RJ_OK;
    while (err == RJ_OK || (err == RJ_ERR_WAIT && keeps_house(pair))) {
        err = rj_follower_step(pair->follower, pair->leader_rig->now.mono_ns);
    }
    return err;
}

static bool is_caught_up(struct rj_test_pair *pair)
{
    uint64_t id = rj_replica_id(&pair->following);
    struct rj_lags lags;
    (void)rj_quorum_list_lags(&pair->quorum, &lags);
    return lags.count == 1 && lags.items[0].id == id && lags.items[0].bytes == 0 &&
           pair->followers_end.input.len == 0;
}

bool rj_test_pair_catch_up(struct rj_test_pair *pair)
{
    for (unsigned link = 0; link < MAX_LINKS; link++) {
        bool is_up = rj_test_pair_follow(pair) == RJ_OK && rj_test_pair_link(pair) == RJ_OK;
        for (unsigned i = 0; is_up && i < MAX_EXCHANGES; i++) {
            is_up = rj_test_pair_step_follower(pair) == RJ_ERR_WAIT &&
                    rj_test_pair_step_relay(pair) == RJ_ERR_WAIT;
            if (is_up && is_caught_up(pair)) {
                return true;
            }
        }
    }
    return false;
}

void rj_test_end_hear(struct rj_test_end *end, struct rj_memo memo, struct rj_slice body)
{
    rj_builder_le16(&end->input, RJ_WIRE_VERSION);
    rj_builder_le16(&end->input, (uint16_t)memo.kind);
    rj_builder_le32(&end->input, memo.bytes > 0 ? memo.bytes : (uint32_t)body.len);
    rj_builder_le64(&end->input, memo.a);
    rj_builder_le64(&end->input, memo.b);
    rj_builder_le64(&end->input, memo.c);
    rj_builder_put(&end->input, body);
}
