#include "store/replica/shipment.h"

#include "store/internal.h"
#include "store/os/region.h"
#include "store/upkeep/checkpoint.h"

static enum rj_err begin_round(struct rj_shipment *shipment)
{
    const struct rj_log *log = &shipment->store->commons.log;
    rj_builder_fini(&shipment->checkpoint.contents);
    shipment->checkpoint.contents = rj_builder_growing();
    enum rj_err err = rj_checkpoint_fetch(log->disk, &shipment->checkpoint.contents);
    shipment->round_start = shipment->at;
    shipment->round_end = atomic_load(&log->durable);
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}

enum rj_err rj_shipment_init(struct rj_shipment *shipment, struct rj_store *store)
{
    *shipment = (struct rj_shipment){
        .store = store,
        .memory = rj_region_map(RJ_PIECE_BYTES, false),
    };
    return shipment->memory != NULL ? begin_round(shipment) : RJ_ERR_NO_MEMORY;
}

void rj_shipment_fini(struct rj_shipment *shipment)
{
    rj_builder_fini(&shipment->checkpoint.contents);
    rj_region_unmap(shipment->memory, RJ_PIECE_BYTES);
}

struct search {
    uint64_t from;
    uint64_t found;
};

static void note_segment(void *context, const char *name)
{
    struct search *search = context;
    uint64_t base = 0;
    if (rj_segment_parse_name(name, &base) && base >= search->from) {
        search->found = rj_min(search->found, base);
    }
}

static enum rj_err read_on(struct rj_shipment *shipment)
{
    const struct rj_log *log = &shipment->store->commons.log;
    uint64_t at = shipment->at;
    uint64_t segment_end = rj_align_up(at + 1, log->segment_bytes);
    uint64_t end = rj_min(rj_min(at + RJ_PIECE_BYTES, segment_end), shipment->round_end);
    enum rj_err err =
        rj_segment_read(log->disk, log->segment_bytes, at, shipment->memory, end - at);
    if (err == RJ_ERR_NOT_FOUND) {
        struct search search = {.from = segment_end, .found = shipment->round_end};
        err = log->disk->list(log->disk, note_segment, &search);
        shipment->at = end = search.found;
    }
    shipment->read_start = at;
    shipment->read_end = end;
    return err;
}

/* The end of the run of blocks from `at` that are holes, or that are not. */
static uint64_t skip(const struct rj_shipment *shipment, uint64_t at, bool holes)
{
    static const uint8_t zeros[RJ_BLOCK_BYTES];
    while (at < shipment->read_end && (memcmp(shipment->memory + (at - shipment->read_start), zeros,
                                              sizeof zeros) == 0) == holes) {
        at += RJ_BLOCK_BYTES;
    }
    return at;
}

/* Holes are left out, so that a thinned segment stays thin. */
static void post_piece(struct rj_shipment *shipment, struct rj_wire *wire)
{
    uint64_t start = skip(shipment, shipment->at, true);
    shipment->at = skip(shipment, start, false);
    if (shipment->at > start) {
        shipment->piece_end = shipment->memory + (shipment->at - shipment->read_start);
        rj_wire_post_bulk(wire, (struct rj_memo){.kind = RJ_MEMO_PIECE,
                                                 .bytes = (uint32_t)(shipment->at - start),
                                                 .a = start});
    }
}

enum rj_err rj_shipment_post_next(struct rj_shipment *shipment, struct rj_wire *wire)
{
    if (shipment->at < shipment->read_end) {
        post_piece(shipment, wire);
        return RJ_OK;
    }
    if (shipment->at < shipment->round_end) {
        return read_on(shipment);
    }
    shipment->log_is_sent |= atomic_load(&shipment->store->reclaimed) <= shipment->round_start;
    if (!shipment->log_is_sent) {
        return begin_round(shipment);
    }
    if (shipment->checkpoint.contents.len > 0) {
        rj_decree_post_part(&shipment->checkpoint, RJ_DECREE_CHECKPOINT, &shipment->checkpoint_at,
                            wire);
        return RJ_OK;
    }
    if (shipment->is_over) {
        return RJ_ERR_WAIT;
    }
    shipment->is_over = true;
    rj_wire_post(wire, (struct rj_memo){.kind = RJ_MEMO_COPIED, .a = shipment->round_end},
                 (struct rj_slice){0});
    return RJ_OK;
}
