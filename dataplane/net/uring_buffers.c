#include "dataplane/net/uring_buffers.h"

#include <liburing.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "store/base/poison.h"
#include "store/os/region.h"
#include "store/os/report.h"

#define RING_SLOTS 1024U
#define RING_BYTES (RING_SLOTS * sizeof(struct io_uring_buf))
/* Without a gap, the starts of all buffers would compete for the same few cache sets. */
#define GAP_BYTES (UINT64_C(5) * RJ_CACHE_LINE_BYTES)

struct rj_uring_buffer {
    struct rj_input input;
    struct rj_uring_buffers *owner;
};

static size_t stride_bytes(const struct rj_uring_buffers *buffers)
{
    return buffers->plan.buffer_bytes + GAP_BYTES;
}

static uint8_t *memory_of(const struct rj_uring_buffers *buffers, size_t id)
{
    return buffers->memory + id * stride_bytes(buffers);
}

static void free_memory(struct rj_uring_buffers *buffers)
{
    rj_unpoison(buffers->memory, buffers->used_count * stride_bytes(buffers));
    rj_region_unmap(buffers->memory, buffers->count * stride_bytes(buffers));
    rj_region_unmap(buffers->ring, RING_BYTES);
    free(buffers->all);
    *buffers = (struct rj_uring_buffers){0};
}

enum rj_err rj_uring_buffers_init(struct rj_uring_buffers *buffers, struct rj_reactor *reactor,
                                  struct rj_uring_buffer_plan plan)
{
    *buffers =
        (struct rj_uring_buffers){.plan = plan, .reactor = reactor, .wanted_stock = plan.min_stock};
    buffers->count = rj_min(plan.total_bytes / stride_bytes(buffers), UINT16_MAX);
    RJ_ASSERT(buffers->count > 0);
    buffers->all = calloc(buffers->count, sizeof *buffers->all);
    buffers->memory = rj_region_map(buffers->count * stride_bytes(buffers), false);
    buffers->ring = rj_region_map(RING_BYTES, false);

    int result = -ENOMEM;
    if (buffers->all != NULL && buffers->memory != NULL && buffers->ring != NULL) {
        io_uring_buf_ring_init(buffers->ring);
        result = rj_reactor_register_buffers(reactor, buffers->ring, RING_SLOTS, plan.group);
    }
    if (result < 0) {
        rj_report(RJ_ERROR, "cannot set up receive buffers: %s%s", strerror(-result),
                  result == -ENOMEM ? "; lower memory.budget, or raise the limit on locked memory "
                                      "with ulimit -l or LimitMEMLOCK"
                                    : "");
        free_memory(buffers);
        return result == -ENOMEM ? RJ_ERR_NO_MEMORY : RJ_ERR_SYSTEM;
    }
    return RJ_OK;
}

void rj_uring_buffers_fini(struct rj_uring_buffers *buffers)
{
    if (buffers->ring != NULL) {
        RJ_ASSERT(buffers->held == 0);
        (void)io_uring_unregister_buf_ring(rj_reactor_ring(buffers->reactor), buffers->plan.group);
        free_memory(buffers);
    }
}

static size_t id_of(const struct rj_uring_buffers *buffers, struct rj_input *input)
{
    return (size_t)(RJ_CONTAINER_OF(input, struct rj_uring_buffer, input) - buffers->all);
}

static void recycle(struct rj_input *input)
{
    struct rj_uring_buffers *buffers = RJ_CONTAINER_OF(input, struct rj_uring_buffer, input)->owner;
    rj_poison(memory_of(buffers, id_of(buffers, input)), stride_bytes(buffers));
    buffers->held--;
    input->next = buffers->spare;
    buffers->spare = input;
}

struct rj_input *rj_uring_buffers_claim(struct rj_uring_buffers *buffers, int32_t result,
                                        uint32_t flags)
{
    if (!(flags & IORING_CQE_F_BUFFER)) {
        buffers->ran_short |= result == -ENOBUFS;
        return NULL;
    }
    size_t id = flags >> IORING_CQE_BUFFER_SHIFT;
    RJ_ASSERT(id < buffers->used_count && buffers->stock > 0);
    buffers->stock--;
    buffers->held++;
    struct rj_uring_buffer *buffer = &buffers->all[id];
    buffer->owner = buffers;
    buffer->input = (struct rj_input){
        .data = memory_of(buffers, id),
        .bytes = result > 0 ? (uint32_t)result : 0,
        .holders = 1,
        .recycle = recycle,
    };
    rj_unpoison(buffer->input.data, buffer->input.bytes);
    return &buffer->input;
}

void rj_uring_buffers_restock(struct rj_uring_buffers *buffers, unsigned at_least)
{
    if (buffers->ran_short) {
        buffers->ran_short = false;
        buffers->wanted_stock = rj_min(UINT64_C(2) * buffers->wanted_stock, RING_SLOTS);
    }
    uint64_t wanted = rj_min(rj_max(buffers->wanted_stock, at_least), RING_SLOTS);
    while (buffers->stock < wanted && buffers->stock + buffers->held < buffers->count) {
        size_t id = buffers->used_count;
        if (buffers->spare != NULL) {
            id = id_of(buffers, buffers->spare);
            buffers->spare = buffers->spare->next;
        } else {
            buffers->used_count++;
        }
        io_uring_buf_ring_add(buffers->ring, memory_of(buffers, id), buffers->plan.buffer_bytes,
                              (uint16_t)id, io_uring_buf_ring_mask(RING_SLOTS), 0);
        io_uring_buf_ring_advance(buffers->ring, 1);
        buffers->stock++;
    }
}

void rj_uring_buffers_relax(struct rj_uring_buffers *buffers)
{
    buffers->wanted_stock = rj_max(buffers->wanted_stock / 2, buffers->plan.min_stock);
}
