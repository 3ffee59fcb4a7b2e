/* Reads and changes the configuration (26, 25), which is the control plane's. */
#include <inttypes.h>

#include "dataplane/core/plant.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"

static enum rj_verdict refuse_without_service(struct rj_station *at, struct rj_request *req)
{
    return rj_refuse(at, req, RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED,
                     "this broker does not show its configuration");
}

enum rj_verdict rj_process_get_config(struct rj_station *at, struct rj_request *req)
{
    struct rj_config_service *service = at->plant->settings.config;
    if (service == NULL) {
        return refuse_without_service(at, req);
    }
    uint8_t memory[96];
    struct rj_builder version = rj_builder_over(memory, sizeof memory);
    rj_builder_printf(&version, "{\"counter\":%" PRIu64 ",\"stateVersion\":0,\"timestamp\":0}",
                      atomic_load(&service->change_count));
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_text(&enc, "version", rj_builder_slice(&version));
    service->list(service, rj_encoder_body(&enc));
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_update_config(struct rj_station *at, struct rj_request *req)
{
    struct rj_config_service *service = at->plant->settings.config;
    if (service == NULL) {
        return refuse_without_service(at, req);
    }
    struct rj_builder problem = rj_builder_growing();
    enum rj_err err = service->change(service, rj_command_body(&req->command), &problem);
    enum rj_verdict verdict =
        err == RJ_OK
            ? rj_reply_success(at, req)
            : rj_refuse(at, req,
                        err == RJ_ERR_DENIED ? RJ_REPLY_NO_PERMISSION : RJ_REPLY_INVALID_PARAMETER,
                        "%.*s", RJ_SLICE_ARGS(rj_builder_slice(&problem)));
    rj_builder_fini(&problem);
    return verdict;
}
