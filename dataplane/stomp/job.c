/* The requests that an I/O role makes itself. */
#include <stdlib.h>

#include "dataplane/stomp/state.h"

static void come_home(struct rj_request *req)
{
    struct rj_stomp_job *job = RJ_CONTAINER_OF(req, struct rj_stomp_job, req);
    LIST_REMOVE(job, among_away);
    job->role->away_count--;
    job->away = false;
    job->on_home(job);
}

void *rj_stomp_job_create(struct rj_stomp_role *role, size_t bytes,
                          void (*on_home)(struct rj_stomp_job *job))
{
    struct rj_stomp_job *job = aligned_alloc(RJ_CACHE_LINE_BYTES, bytes);
    if (job != NULL) {
        memset(job, 0, bytes);
        job->req.peer = &role->stomp->nobody;
        job->role = role;
        job->on_home = on_home;
    }
    return job;
}

void rj_stomp_job_send(struct rj_stomp_job *job, unsigned dispatcher, rj_step_fn *step)
{
    RJ_ASSERT(!job->away);
    job->away = true;
    job->role->away_count++;
    LIST_INSERT_HEAD(&job->role->away, job, among_away);
    job->req.cleanup = come_home;
    job->req.failed = false;
    job->req.owner = (uint8_t)dispatcher;
    job->req.step = step;
    rj_io_send_own(job->role->at, &job->req);
}

void rj_stomp_job_destroy(struct rj_stomp_job *job)
{
    job->req.cleanup = NULL;
    rj_request_clear(&job->req);
    free(job);
}
