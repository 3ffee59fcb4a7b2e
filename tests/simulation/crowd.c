#include "tests/simulation/crowd.h"

#include "tests/simulation/client.h"
#include "tests/simulation/model.h"
#include "tests/simulation/network.h"

#define PATIENCE_MS 120000

static const struct client *const clients[] = {
#define X(name) &(name),
    CLIENTS(X)
#undef X
};

static struct {
    run_until_fn *run_until;
    uint64_t weights[RJ_COUNT_OF(clients)];
    uint64_t total_weight;
} crowd;

void crowd_begin(run_until_fn *run_until)
{
    model = (struct model){0};
    crowd.run_until = run_until;
    crowd.total_weight = 0;
    for (size_t i = 0; i < RJ_COUNT_OF(clients); i++) {
        clients[i]->begin();
        crowd.weights[i] = 1 + any_size(16);
        crowd.total_weight += crowd.weights[i];
    }
}

void crowd_act(void)
{
    size_t i = 0;
    for (uint64_t dice = below(crowd.total_weight); dice >= crowd.weights[i]; i++) {
        dice -= crowd.weights[i];
    }
    clients[i]->act();
}

static bool is_through(void *hook)
{
    network_pump(false);
    bool through = (**(bool (**)(void))hook)();
    network_pump(false);
    return through;
}

static void go_round(bool finishing)
{
    world.pass++;
    narrate(finishing ? "finishing" : "auditing");
    for (size_t i = 0; i < RJ_COUNT_OF(clients); i++) {
        bool (*hook)(void) = finishing ? clients[i]->finish : clients[i]->audit;
        expect(hook == NULL || crowd.run_until(is_through, (void *)&hook, PATIENCE_MS),
               "%s waits in vain for the broker", clients[i]->name);
    }
}

void crowd_audit(void)
{
    go_round(false);
}

static bool never(void *context)
{
    (void)context;
    return false;
}

void crowd_finish(void)
{
    go_round(true);
    const struct message *missing = NULL;
    for (unsigned round = 0; round == 0 || (missing = model_find_missing()) != NULL; round++) {
        expect(round < 8, "message %u is acknowledged, and never delivered", missing->id);
        (void)crowd.run_until(never, NULL, world.max_delay_ms + 1000);
        go_round(true);
    }
    world.all_delivered = true;
    go_round(true);
}
