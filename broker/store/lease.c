/*
 * The lease says that a server is alive. The fence says which one may write: every write checks it
 * inside Redis, so a server that was paused and replaced cannot store anything, and so cannot act.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"
#include "weir/clock.h"
#include "weir/digest.h"

#define LEASE_MS "6000"
#define HEARTBEAT_MS (2 * SECOND_MS)
#define RETRY_MS 100
#define WAITERS_PATIENCE_MS (5 * SECOND_MS)
#define PRIVATE_START_MS (10 * SECOND_MS)

/* Scripts check first and write last, since Redis rolls nothing back. */
#define FENCED \
    "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('FENCED') end "

static const char take_script[] =
    "local format = redis.call('GET', KEYS[3]) "
    "if format and tonumber(format) > tonumber(ARGV[3]) then "
    "  return redis.error_reply('the state has format ' .. format .. ', from a newer weir; "
    "upgrade this one') end "
    "local holder = redis.call('GET', KEYS[2]) "
    "if holder and holder ~= ARGV[2] then "
    "  return redis.error_reply('another weir server is using this state; stop it, or if it has "
    "just died, try again in a few seconds') end "
    "redis.call('MSET', KEYS[1], ARGV[1], KEYS[3], ARGV[3]) "
    "return redis.call('SET', KEYS[2], ARGV[2], 'PX', " LEASE_MS ")";

static const char append_script[] =
    FENCED "local head = redis.call('GET', KEYS[2]) or '0' "
           "if head == ARGV[3] then return 0 end "
           "if head ~= ARGV[2] then return redis.error_reply('BEHIND') end "
           "redis.call('XADD', KEYS[3], ARGV[3] .. '-0', 'events', ARGV[4]) "
           "return redis.call('SET', KEYS[2], ARGV[3])";

static const char write_script[] = FENCED "return redis.call(ARGV[2], KEYS[2], unpack(ARGV, 3))";

static const char *const safe_settings[][2] = {
    {"appendonly", "yes"},
    {"appendfsync", "always"},
    {"no-appendfsync-on-rewrite", "no"},
    {"maxmemory-policy", "noeviction"},
};

static struct label number(int64_t value)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64, value);
    return label;
}

void lease_write(struct store *store, const char *const *words, redis_answer_f *answer,
                 void *context)
{
    const char *const head[] = {"EVAL",   write_script,      "2",     KEY_FENCE,
                                words[1], store->fence.text, words[0]};
    size_t count = 2;
    while (words[count])
        count++;
    AUTO_FREE const char **command = xalloc(sizeof head + count * sizeof *words);
    memcpy(command, head, sizeof head);
    memcpy(command + COUNT(head), words + 2, (count - 2) * sizeof *words);
    redis_send(store->redis, command, answer, context);
}

void lease_append(struct store *store, const char *lines, redis_answer_f *answer)
{
    struct label before = number(store->durable_seq);
    struct label after = number(store->batch_seq);
    redis_send(store->redis,
               (const char *[]){"EVAL", append_script, "3", KEY_FENCE, KEY_HEAD, KEY_LOG,
                                store->fence.text, before.text, after.text, lines, NULL},
               answer, store);
}

static void set_trouble(struct store *store, const char *why)
{
    if (!store_trouble(store)) {
        store->troubled_ms = clock_steady_ms();
        log_line("Redis: %s; taking no new work until that is mended", why);
    }
    fail(&store->trouble, "Redis: %s", why);
    if (store->heartbeat)
        timer_set(store->heartbeat, RETRY_MS);
}

static void quit_if_replaced(const char *refusal)
{
    if (!refusal || (!strstr(refusal, "FENCED") && !strstr(refusal, "BEHIND")))
        return;
    log_line("stopping: another server has taken this state over, or Redis has lost part of it");
    _exit(1);
}

bool lease_failed(struct store *store, const redisReply *reply)
{
    const char *refusal = redis_refusal(store->redis, reply);
    quit_if_replaced(refusal);
    if (refusal)
        set_trouble(store, refusal);
    return refusal != NULL;
}

static int check_setting(struct store *store, const redisReply *reply, void *unused,
                         struct error *err)
{
    (void)store, (void)unused;
    for (size_t i = 0; reply->elements == 2 && i < COUNT(safe_settings); i++) {
        const char *name = safe_settings[i][0];
        if (!text_equal(reply->element[0]->str, name))
            continue;
        if (text_equal(reply->element[1]->str, safe_settings[i][1]))
            return 0;
        return fail(err, "it could lose acknowledged jobs with \"%s %s\"; set \"%s %s\"", name,
                    reply->element[1]->str, name, safe_settings[i][1]);
    }
    return fail(err, "it does not show whether it keeps what it acknowledges; allow CONFIG GET");
}

static void on_setting(void *context, const redisReply *reply)
{
    struct store *store = context;
    const char *refusal = redis_refusal(store->redis, reply);
    if (refusal)
        fail(&store->finding, "%s", refusal);
    else
        check_setting(store, reply, NULL, &store->finding);
}

static void on_renewed(void *context, const redisReply *reply)
{
    struct store *store = context;
    if (!store->heartbeat)
        return;
    if (!lease_failed(store, reply) && *store->finding.text)
        set_trouble(store, store->finding.text);
    if (redis_refusal(store->redis, reply) || *store->finding.text)
        return;
    if (store_trouble(store))
        log_line("Redis is in order again");
    *store->trouble.text = '\0';
    timer_set(store->heartbeat, HEARTBEAT_MS);
    store_flush(store);
}

/* Settings can be changed while Redis runs, and it may come back as another server. */
static void beat(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct store *store = context;
    *store->finding.text = '\0';
    if (store_trouble(store) && store->private.folder)
        private_redis_ensure(&store->private, &store->finding);
    if (store_trouble(store) && clock_steady_ms() - store->troubled_ms > WAITERS_PATIENCE_MS)
        store_dismiss_impatient(store);
    for (size_t i = 0; i < COUNT(safe_settings); i++)
        redis_send(store->redis, (const char *[]){"CONFIG", "GET", safe_settings[i][0], NULL},
                   on_setting, store);
    lease_write(store, (const char *[]){"SET", KEY_LEASE, store->holder.text, "PX", LEASE_MS, NULL},
                on_renewed, store);
}

static int await_redis(struct store *store, struct error *err)
{
    int64_t until_ms = clock_steady_ms() + PRIVATE_START_MS;
    struct private_redis *server = store->private.folder ? &store->private : NULL;
    for (;; clock_pause(5)) {
        if (server && private_redis_ensure(server, err) < 0)
            return -1;
        if (store_ask(store, (const char *[]){"EXISTS", KEY_FORMAT, NULL}, NULL, NULL, err) == 0)
            return 0;
        if (text_starts(err->text, "LOADING"))
            continue;
        if (!server)
            return -1;
        if (clock_steady_ms() > until_ms)
            return fail_within(err, "it does not start; see %s/redis.log", server->folder);
    }
}

static int check_settings(struct store *store, struct error *err)
{
    struct hint all = {""};
    for (size_t i = 0; i < COUNT(safe_settings); i++) {
        const char *const words[] = {"CONFIG", "GET", safe_settings[i][0], NULL};
        if (store_ask(store, words, check_setting, NULL, err) == 0)
            continue;
        if (!text_starts(err->text, "it "))
            return fail_within(
                err, "weir must see that it keeps what it acknowledges; allow CONFIG GET");
        text_append(all.text, sizeof all.text, "%s%s", *all.text ? ", and " : "",
                    *all.text ? text_or(strstr(err->text, "set \""), "") : err->text);
    }
    return *all.text ? fail(err, "%s", all.text) : 0;
}

int lease_take(struct store *store, struct error *err)
{
    struct label format = number(STATE_FORMAT);
    store->fence = digest_random(16);
    const char *const take[] = {"EVAL",
                                take_script,
                                "3",
                                KEY_FENCE,
                                KEY_LEASE,
                                KEY_FORMAT,
                                store->fence.text,
                                store->holder.text,
                                format.text,
                                NULL};
    if (await_redis(store, err) < 0 || check_settings(store, err) < 0 ||
        store_ask(store, take, NULL, NULL, err) < 0)
        return fail_within(err, "Redis");
    store->heartbeat = must(evtimer_new(store->base, beat, store));
    timer_set(store->heartbeat, HEARTBEAT_MS);
    return 0;
}

void lease_release(struct store *store)
{
    struct error ignored;
    if (!store->heartbeat)
        return;
    event_free(store->heartbeat);
    store->heartbeat = NULL;
    bool reachable = !store_trouble(store);
    fail(&store->trouble, "the server is stopping");
    if (reachable)
        store_ask(store,
                  (const char *[]){"EVAL", write_script, "2", KEY_FENCE, KEY_LEASE,
                                   store->fence.text, "DEL", NULL},
                  NULL, NULL, &ignored);
}
