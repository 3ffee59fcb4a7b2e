#include "tests/simulation/damage.h"

#include "store/log/segments.h"
#include "tests/simulation/inside.h"

#define BLOCKS_SEARCHED 16

/* Reads the header of an entry that a later flush vouches for: damage to any other cannot be told
 * from a torn tail. The entry has no payload data. */
static bool peek_entry(uint64_t position, struct rj_entry *out)
{
    const struct rj_flush *last = inside_last_flush();
    uint8_t header[RJ_ENTRY_HEADER_BYTES];
    if (position >= last->durable || !inside_peek(position, header, sizeof header)) {
        return false;
    }
    *out = rj_entry_read(header, last->salt);
    out->payload.data = NULL;
    return out->position == position;
}

static bool flip_bit_in(uint64_t position)
{
    struct rj_entry entry;
    for (size_t i = 0; i < world.flips.count; i++) {
        position = world.flips.items[i] == position ? 0 : position;
    }
    if (position == 0 || !peek_entry(position, &entry) ||
        (world.may_damage != NULL && !world.may_damage(position))) {
        return false;
    }
    uint64_t at = position % inside_last_flush()->segment_bytes;
    uint64_t byte = below(RJ_ENTRY_HEADER_BYTES + (one_in(4) ? 0 : entry.payload.len));
    char name[RJ_FILE_NAME_BYTES];
    narrate("flips a bit in byte %" PRIu64 " of the entry of kind %d at %" PRIu64, byte, entry.kind,
            position);
    rj_test_disk_flip_bit(world.victim->disk, rj_segment_name(position - at, name), at + byte,
                          (unsigned)below(8));
    PUSH(&world.flips, position);
    return true;
}

void damage_message(void)
{
    const struct queue *queue = model_any_queue();
    if (queue != NULL && queue->places.count > 0) {
        struct message *message =
            queue->places.items[queue->places.count - 1 - any_size(queue->places.count)].message;
        uint32_t index = message->shares_entry ? message->batch_index : 0;
        uint64_t position = message->position - index;
        if (message->position == 0 || !flip_bit_in(position)) {
            return;
        }
        tally.flipped_messages++;
        for (uint32_t i = 0; i < (message->shares_entry ? message->batch_count : 1); i++) {
            struct message *hit = model.messages.items[message->id - index + i];
            hit->damaged = true;
            hit->position = position + i;
        }
    }
}

void damage_page(void)
{
    const struct queue *queue = model_any_queue();
    if (queue == NULL) {
        return;
    }
    const struct rj_queue *stored =
        inside_queue(rj_queue_key(inside_topic_id(queue->topic->name), (uint32_t)queue->number));
    if (stored != NULL && stored->index.count > 0) {
        const struct rj_item *item = &stored->index.items[any_size(stored->index.count)];
        tally.flipped_pages += item->level > 0 && flip_bit_in(item->position);
    }
}

void damage_copied_entry(void)
{
    uint64_t block = inside_last_flush()->durable;
    for (unsigned i = 0; i < BLOCKS_SEARCHED && block > 0; i++) {
        block -= RJ_BLOCK_BYTES;
        struct rj_entry entry;
        uint8_t copy[RJ_ENTRY_HEADER_BYTES];
        for (uint64_t at = block; at < block + RJ_BLOCK_BYTES && peek_entry(at, &entry);
             at = rj_entry_end(&entry)) {
            if (entry.kind == RJ_ENTRY_ECHO && inside_peek(at + sizeof copy, copy, sizeof copy)) {
                tally.flipped_copied +=
                    flip_bit_in(rj_entry_read(copy, inside_last_flush()->salt).position);
                return;
            }
        }
    }
}

void damage_flush_header(void)
{
    uint64_t durable = inside_last_flush()->durable;
    uint64_t block = durable - rj_min(durable, (1 + below(BLOCKS_SEARCHED)) * RJ_BLOCK_BYTES);
    struct rj_entry entry;
    /* Once retention has taken all before a segment, only its first flush has the tallies. */
    if (block % inside_last_flush()->segment_bytes != 0 && peek_entry(block, &entry) &&
        entry.kind == RJ_ENTRY_FLUSH) {
        tally.flipped_flushes += flip_bit_in(block);
    }
}

void damage_checkpoints(void)
{
    static const char *const names[] = {"checkpoint", "checkpoint.old"};
    struct rj_test_disk *disk = world.victim->disk;
    struct rj_disk *files = rj_test_disk_interface(disk);
    for (size_t i = 0; i < RJ_COUNT_OF(names); i++) {
        if (!rj_test_disk_has(disk, names[i]) || one_in(3)) {
            continue;
        }
        tally.lost_checkpoints++;
        if (one_in(3)) {
            rj_test_disk_flip_bit(disk, names[i], below(256), (unsigned)below(8));
            world.checkpoint_damaged = true;
        } else {
            (void)files->remove(files, names[i]);
        }
    }
}

static uint64_t number_after(const char *text, const char *label, uint64_t otherwise)
{
    const char *found = strstr(text, label);
    return found != NULL ? strtoull(found + strlen(label), NULL, 10) : otherwise;
}

void damage_hear_report(enum rj_level level, const char *text)
{
    narrate("broker: %s", text);
    tally.torn_tails += strstr(text, "unfinished writes") != NULL;
    if (level == RJ_INFO || strstr(text, "damaged") == NULL) {
        return;
    }
    expect(world.flips.count > 0 ||
               (world.checkpoint_damaged && strstr(text, "checkpoint") != NULL),
           "nothing was damaged, but %s", text);
    if (strstr(text, "nothing shows what") != NULL) {
        world.leases_doubted_at = moment_now().tick;
    }
    const char *file = strstr(text, "from byte ") != NULL ? strchr(text, '"') : NULL;
    if (file != NULL) {
        uint64_t start = strtoull(file + 1, NULL, 16) + number_after(text, "from byte ", 0);
        uint64_t end = start + number_after(text, "in the ", 0);
        for (size_t id = 0; id < model.messages.count; id++) {
            struct message *message = model.messages.items[id];
            message->reported |= message->position >= start && message->position < end;
        }
    }
    if (strstr(text, "damaged batch") != NULL) {
        uint64_t position = number_after(text, "(position ", 0);
        for (size_t id = 0; id < model.messages.count; id++) {
            struct message *message = model.messages.items[id];
            message->reported |= message->position - message->batch_index == position;
        }
        return;
    }
    const char *name = strstr(text, "topic \"");
    uint64_t number = number_after(text, ", queue ", MAX_QUEUES);
    uint64_t first = number_after(text, " offset ", 0);
    for (size_t slot = 0; name != NULL && number < MAX_QUEUES && slot < TOPIC_SLOTS; slot++) {
        struct topic *topic = model.topics[slot];
        if (topic != NULL &&
            strncmp(strchr(name, '"') + 1, topic->name, strlen(topic->name)) == 0) {
            model_report_loss(&topic->queues[number],
                              (struct bounds){first, number_after(text, " to ", first) + 1});
        }
    }
}
