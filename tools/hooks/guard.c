/* An example of a hook. It reserves the topics that start with a prefix for one account, and counts
 * what it sees.
 *
 *     cc -shared -fPIC -o guard.so guard.c
 *     ramjetd --set 'hooks.load=./guard.so payments- billing'
 */
#include <ramjet_hook.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct guard {
    char prefix[128];
    char account[128];
    int guarded;
    int reply_bytes;
};

static bool starts_with(struct ramjet_hook_bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static const char *open_guard(const struct ramjet_hook_setup *setup, void **state)
{
    struct guard *guard = calloc(1, sizeof *guard);
    if (guard == NULL) {
        return "out of memory";
    }
    if (sscanf(setup->argument, "%127s %127s", guard->prefix, guard->account) != 2) {
        free(guard);
        return "it takes a topic prefix and an account";
    }
    guard->guarded = setup->add_counter(setup, "guarded_requests");
    guard->reply_bytes = setup->add_counter(setup, "reply_bytes");
    *state = guard;
    return NULL;
}

static const char *on_request(void *state, const struct ramjet_hook_request *request)
{
    const struct guard *guard = state;
    const struct ramjet_hook_call *call = request->call;
    bool reserved = false;
    for (size_t i = 0; i < request->name_count; i++) {
        const struct ramjet_hook_name *name = &request->names[i];
        reserved |= name->kind == RAMJET_HOOK_TOPIC && starts_with(name->text, guard->prefix);
    }
    if (!reserved) {
        return NULL;
    }
    call->count(call, guard->guarded, 1);
    bool owner =
        call->account.size == strlen(guard->account) && starts_with(call->account, guard->account);
    return owner ? NULL : "this topic is reserved";
}

static const char *on_reply(void *state, const struct ramjet_hook_reply *reply)
{
    const struct guard *guard = state;
    reply->call->count(reply->call, guard->reply_bytes, reply->read(reply, NULL, 0));
    return NULL;
}

const struct ramjet_hook ramjet_hook = {
    .version = RAMJET_HOOK_VERSION,
    .name = "guard",
    .open = open_guard,
    .on_request = on_request,
    .on_reply = on_reply,
    .close = free,
};
