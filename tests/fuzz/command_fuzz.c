/* Takes the input as a header in each encoding, as a frame, and as a name server's replies. */
#include "codec/client/enrolment.h"
#include "codec/rocketmq/pop.h"
#include "codec/rocketmq/pull.h"
#include "codec/rocketmq/send.h"
#include "tests/codec/rocketmq/frames.h"
#include "tests/fuzz/fuzz.h"

static void read_fields(const struct rj_command *command)
{
    struct rj_field_reader in = rj_field_reader_over(command);
    struct rj_send send;
    struct rj_slice topic;
    int32_t queue_id = 0;
    bool found = rj_send_peek(command, &topic, &queue_id);
    if (rj_send_decode(&in, &send) == RJ_OK) {
        RJ_ASSERT(found && rj_slice_equal(topic, send.topic) && queue_id == send.queue_id);
    }
    struct rj_field_reader popping = rj_field_reader_over(command);
    struct rj_pop pop;
    struct rj_pop_handle handle;
    if (rj_pop_decode(&popping, &pop) == RJ_OK &&
        rj_pop_handle_decode(&popping, &handle) == RJ_OK) {
        RJ_ASSERT(pop.queue_id == handle.queue_id);
    }
    struct rj_pull pull;
    if (rj_pull_decode(&in, &pull) != RJ_OK) {
        char remark[RJ_FIELD_REMARK_BYTES];
        RJ_ASSERT(rj_field_reader_remark(&in, remark).len != 0);
    }
}

static uint64_t count_changes(struct rj_topic_source *source)
{
    (void)source;
    return 0;
}

static void list_topics(struct rj_topic_source *source, uint64_t since, struct rj_enrolment *to)
{
    (void)source, (void)since, (void)to;
}

static void read_as_broker(struct rj_slice replies)
{
    struct rj_topic_source source = {.changes = count_changes, .list = list_topics};
    struct rj_enrolment enrolment;
    struct rj_enrolling_broker broker = {
        .cluster = "c", .name = "b", .address = "10.0.0.1:1", .run = 1};
    rj_enrolment_init(&enrolment, &broker, &source, (struct rj_time){0});
    enum rj_err err = rj_enrolment_step(&enrolment, 0);
    RJ_ASSERT(err == RJ_OK);
    err = rj_enrolment_receive(&enrolment, replies);
    RJ_ASSERT(err == RJ_OK || enrolment.problem[0] != '\0');
    rj_enrolment_fini(&enrolment);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_slice input = rj_slice_of(data, size);
    struct rj_command command;
    if (decode_json(input, &command) == RJ_OK) {
        read_fields(&command);
    }
    if (decode_header_with(RJ_SCANNER_PORTABLE, RJ_ENCODING_BINARY, input, &command) == RJ_OK) {
        read_fields(&command);
    }
    uint8_t *frame = malloc(rj_max(size, 1));
    RJ_ASSERT(frame != NULL);
    rj_slice_copy(frame, input);
    if (rj_command_decode(frame, size, &command) == RJ_OK) {
        RJ_ASSERT(rj_command_frame_bytes(&command) == size);
    }
    free(frame);
    read_as_broker(input);
    return 0;
}
