/* The console's message browser.
 *
 * Arguments: `id`, an offset id or with `topic` also a unique key; or `topic` and `key`; or
 * `topic`, `queue` and `offset`, which is the last page if it is absent. */
#include "codec/base/number.h"
#include "codec/rocketmq/json_reader.h"
#include "codec/rocketmq/offset_id.h"
#include "codec/rocketmq/packing.h"
#include "control/console/console.h"

#define PAGE_MESSAGES 25
/* How much of a body is shown, in a list and of one message. */
#define LISTED_BYTES (4 * RJ_KIB)
#define SINGLE_BYTES (256 * RJ_KIB)
#define MAX_INFLATED_BYTES (16 * RJ_MIB)

struct browse {
    struct rj_visit *visit;
    struct rj_slice topic;
    struct rj_json_writer json;
    size_t shown_bytes;
    size_t count;
};

static void put_hex(struct rj_json_writer *json, const char *name, struct rj_slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    rj_json_raw(json, name, RJ_LITERAL("\""));
    for (size_t i = 0; i < bytes.len; i++) {
        rj_builder_u8(json->out, digits[bytes.data[i] >> 4]);
        rj_builder_u8(json->out, digits[bytes.data[i] & 0xf]);
    }
    rj_builder_u8(json->out, '"');
}

static void put_body(struct browse *browse, const struct rj_record *record)
{
    struct rj_builder plain = rj_builder_growing();
    struct rj_slice body = record->body;
    if ((record->sys_flag & RJ_SYS_FLAG_COMPRESSED) != 0) {
        bool inflated = rj_packing_inflate(record, MAX_INFLATED_BYTES, &plain) == RJ_OK;
        rj_json_number(&browse->json, "compressedBytes", (int64_t)body.len);
        rj_json_bool(&browse->json, "inflated", inflated);
        body = inflated ? rj_builder_slice(&plain) : body;
    }
    rj_json_number(&browse->json, "bytes", (int64_t)body.len);
    put_hex(&browse->json, "body", rj_slice_of(body.data, rj_min(body.len, browse->shown_bytes)));
    rj_builder_fini(&plain);
}

static void put_address(struct rj_json_writer *json, const char *name,
                        const struct rj_address *address)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_json_text(json, name, rj_slice_of_text(rj_address_format(address, text)));
}

static void put_message(struct browse *browse, const struct rj_record *record,
                        const struct rj_placement *place)
{
    struct rj_json_writer *json = &browse->json;
    uint8_t id[RJ_OFFSET_ID_MAX_BYTES];
    rj_json_open_object(json, NULL);
    rj_json_text(json, "id",
                 rj_slice_of(id, rj_offset_id_encode(id, &place->store_host, place->log_offset)));
    rj_json_text(json, "topic", record->topic);
    rj_json_number(json, "queue", record->queue_id);
    rj_json_number(json, "offset", (int64_t)place->queue_offset);
    rj_json_number(json, "stored", (int64_t)place->store_ms);
    rj_json_number(json, "born", record->born_ms);
    rj_json_number(json, "retries", record->reconsume_times);
    put_address(json, "sender", &record->born_host);
    put_address(json, "broker", &place->store_host);
    rj_json_open_array(json, "properties");
    for (struct rj_slice rest = record->properties, name, value;
         rj_properties_next(&rest, &name, &value);) {
        rj_json_open_array(json, NULL);
        rj_json_text(json, NULL, name);
        rj_json_text(json, NULL, value);
        rj_json_close_array(json);
    }
    rj_json_close_array(json);
    put_body(browse, record);
    rj_json_close_object(json);
    browse->count++;
}

/* Asks for messages, adds them and ends the question. */
static bool fetch(struct browse *browse, struct rj_question *question, int32_t none_found)
{
    bool answered = rj_question_ask(question, browse->visit, none_found);
    struct rj_slice rest = answered ? rj_command_body(&question->reply) : RJ_LITERAL("");
    struct rj_record record;
    struct rj_placement place;
    while (rj_record_decode(&rest, &record, &place) == RJ_OK) {
        put_message(browse, &record, &place);
    }
    rj_question_end(question);
    return answered;
}

static bool fetch_at(struct browse *browse, int64_t position)
{
    struct rj_question question;
    rj_question_begin(&question, RJ_REQUEST_VIEW_MESSAGE_BY_ID);
    rj_encoder_number(&question.fields, "offset", position);
    return fetch(browse, &question, RJ_REPLY_SYSTEM_ERROR);
}

static bool fetch_by_key(struct browse *browse, struct rj_slice key, bool unique)
{
    struct rj_question question;
    rj_question_begin(&question, RJ_REQUEST_QUERY_MESSAGE);
    rj_encoder_text(&question.fields, "topic", browse->topic);
    rj_encoder_text(&question.fields, "key", key);
    rj_encoder_bool(&question.fields, "_UNIQUE_KEY_QUERY", unique);
    rj_encoder_number(&question.fields, "maxNum", PAGE_MESSAGES);
    rj_encoder_number(&question.fields, "beginTimestamp", 0);
    rj_encoder_number(&question.fields, "endTimestamp", INT64_MAX);
    return fetch(browse, &question, RJ_REPLY_QUERY_NOT_FOUND);
}

/* The two kinds of id look alike. */
static bool fetch_by_id(struct browse *browse, struct rj_slice id)
{
    struct rj_address host;
    uint64_t position = 0;
    browse->shown_bytes = SINGLE_BYTES;
    if (rj_offset_id_decode(id, &host, &position) == RJ_OK &&
        !fetch_at(browse, (int64_t)position)) {
        return false;
    }
    return browse->count > 0 || browse->topic.len == 0 || fetch_by_key(browse, id, true);
}

struct page {
    int64_t first; /* The queue's bounds. */
    int64_t end;
    size_t count;
    int64_t positions[PAGE_MESSAGES];
};

static bool read_index(struct browse *browse, int64_t offset, size_t count, struct page *page)
{
    struct rj_slice queue = rj_exchange_argument(browse->visit->exchange, "queue");
    struct rj_question question;
    rj_question_begin(&question, RJ_REQUEST_QUERY_CONSUME_QUEUE);
    rj_encoder_text(&question.fields, "topic", browse->topic);
    rj_encoder_text(&question.fields, "queueId", queue.len > 0 ? queue : RJ_LITERAL("0"));
    rj_encoder_number(&question.fields, "index", offset);
    rj_encoder_number(&question.fields, "count", (int64_t)count);
    bool answered = rj_question_ask(&question, browse->visit, RJ_REPLY_SUCCESS);
    if (answered) {
        struct rj_json_document doc;
        rj_json_document_init(&doc, rj_command_body(&question.reply));
        json_t *items = json_object_get(doc.root, "queueData");
        page->first = rj_json_get_i64(&doc, doc.root, "minQueueIndex");
        page->end = rj_json_get_i64(&doc, doc.root, "maxQueueIndex");
        page->count = rj_min(json_array_size(items), PAGE_MESSAGES);
        for (size_t i = 0; i < page->count; i++) {
            page->positions[i] = rj_json_get_i64(&doc, json_array_get(items, i), "physicOffset");
        }
        rj_json_document_fini(&doc);
    }
    rj_question_end(&question);
    return answered;
}

static bool fetch_page(struct browse *browse, struct page *page)
{
    struct rj_exchange *exchange = browse->visit->exchange;
    struct rj_slice given = rj_exchange_argument(exchange, "offset");
    int64_t offset = 0;
    if (given.len > 0 && (!rj_number_parse_i64(given, &offset) || offset < 0)) {
        rj_exchange_say(exchange, 400, "The offset must be a whole number from 0.");
        return false;
    }
    if (!read_index(browse, 0, 0, page)) {
        return false;
    }
    offset = given.len > 0 ? offset : page->end - PAGE_MESSAGES;
    bool fetched =
        read_index(browse, offset > page->first ? offset : page->first, PAGE_MESSAGES, page);
    for (size_t i = 0; fetched && i < page->count; i++) {
        fetched = fetch_at(browse, page->positions[i]);
    }
    return fetched;
}

void rj_console_find_messages(struct rj_visit *visit)
{
    struct rj_slice id = rj_exchange_argument(visit->exchange, "id");
    struct rj_slice key = rj_exchange_argument(visit->exchange, "key");
    struct browse browse = {
        .visit = visit,
        .topic = rj_exchange_argument(visit->exchange, "topic"),
        .json = rj_visit_begin_json(visit),
        .shown_bytes = LISTED_BYTES,
    };
    struct page page = {0};
    rj_json_open_array(&browse.json, "messages");
    bool fetched = id.len > 0    ? fetch_by_id(&browse, id)
                   : key.len > 0 ? fetch_by_key(&browse, key, false)
                                 : fetch_page(&browse, &page);
    if (fetched) {
        rj_json_close_array(&browse.json);
        rj_json_number(&browse.json, "first", page.first);
        rj_json_number(&browse.json, "end", page.end);
        rj_json_number(&browse.json, "page", PAGE_MESSAGES);
        rj_json_close_object(&browse.json);
    }
}
