#include "store/shard/hearsay.h"

#include "store/os/report.h"
#include "store/shard/internal.h"

void rj_hearsay_init(struct rj_hearsay *hearsay)
{
    *hearsay = (struct rj_hearsay){.entries = rj_builder_growing()};
    (void)pthread_mutex_init(&hearsay->lock, NULL);
}

void rj_hearsay_fini(struct rj_hearsay *hearsay)
{
    rj_builder_fini(&hearsay->entries);
    (void)pthread_mutex_destroy(&hearsay->lock);
}

enum rj_err rj_hearsay_tell(struct rj_commons *commons, const struct rj_entry *entry)
{
    struct rj_hearsay *hearsay = &commons->hearsay;
    (void)pthread_mutex_lock(&hearsay->lock);
    rj_entry_put(&hearsay->entries, entry, commons->log.salt);
    bool failed = hearsay->entries.failed;
    atomic_store(&hearsay->has_news, true);
    (void)pthread_mutex_unlock(&hearsay->lock);
    rj_doorbell_ring(commons->log.users[0].bell);
    return failed ? RJ_ERR_NO_MEMORY : RJ_OK;
}

unsigned rj_hearsay_apply(struct rj_commons *commons)
{
    struct rj_hearsay *hearsay = &commons->hearsay;
    /* Whoever holds the lock rings afterwards. */
    if (!atomic_load(&hearsay->has_news) || pthread_mutex_trylock(&hearsay->lock) != 0) {
        return 0;
    }
    struct rj_builder entries = hearsay->entries;
    hearsay->entries = rj_builder_growing();
    atomic_store(&hearsay->has_news, false);
    (void)pthread_mutex_unlock(&hearsay->lock);

    unsigned work = 0;
    struct rj_cursor cur = rj_cursor_over(rj_builder_slice(&entries));
    enum rj_err err = RJ_OK;
    for (struct rj_entry entry; err == RJ_OK && rj_entry_take(&cur, commons->log.salt, &entry);
         work++) {
        err = rj_catalog_apply(&commons->catalog, &entry);
    }
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "cannot apply a change to the catalog (%s)", rj_err_text(err));
        rj_log_fail(&commons->log);
    }
    rj_builder_fini(&entries);
    return work;
}
