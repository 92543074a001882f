#include "redis.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/dns.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <utlist.h>

#include "../base/task.h"
#include "weir/http.h"
#include "weir/units.h"

#define ANSWER_TIMEOUT_MS (10 * SECOND_MS)

struct owed {
    struct owed *prev, *next;
    redis_answer_f *answer;
    void *context;
};

struct redis {
    struct event_base *base;
    struct arena arena;
    const char *socket_path;
    struct url url;
    SSL_CTX *tls;
    struct evdns_base *dns;

    struct bufferevent *stream;
    redisReader *reader;
    struct owed *owed;
    struct event *patience; /* armed only while answers are owed */
    struct error failure;
    bool failing; /* the failure is known, and the timer will act on it */
};

static void hang_up(struct redis *redis, bool tell)
{
    struct owed *owed = redis->owed;
    if (redis->stream) {
        bufferevent_free(redis->stream);
        redisReaderFree(redis->reader);
    }
    event_del(redis->patience);
    redis->stream = NULL;
    redis->owed = NULL;
    redis->failing = false;
    while (owed) {
        struct owed *next = owed->next;
        if (tell && owed->answer)
            owed->answer(owed->context, NULL);
        free(owed);
        owed = next;
    }
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct redis *redis = context;
    if (!redis->failing)
        fail(&redis->failure, "no answer within %s", format_duration(ANSWER_TIMEOUT_MS).text);
    hang_up(redis, true);
}

/* From a timer, so that no answer is given from inside a send. */
static void give_up(struct redis *redis, const char *why)
{
    if (!redis->failing)
        fail(&redis->failure, "%s", why);
    redis->failing = true;
    timer_set(redis->patience, 0);
}

static void on_readable(struct bufferevent *stream, void *context)
{
    struct redis *redis = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    size_t size = evbuffer_get_length(input);
    void *reply = NULL;
    redisReaderFeed(redis->reader, (char *)evbuffer_pullup(input, -1), size);
    evbuffer_drain(input, size);
    while (!redis->failing && redis->owed) {
        if (redisReaderGetReply(redis->reader, &reply) != REDIS_OK)
            give_up(redis, "it does not speak Redis's protocol");
        if (redis->failing || !reply)
            break;
        struct owed *owed = redis->owed;
        DL_DELETE(redis->owed, owed);
        if (owed->answer)
            owed->answer(owed->context, reply);
        freeReplyObject(reply);
        free(owed);
    }
    if (!redis->failing && redis->owed)
        timer_set(redis->patience, ANSWER_TIMEOUT_MS);
    else if (!redis->failing)
        event_del(redis->patience);
}

static void on_event(struct bufferevent *stream, short what, void *context)
{
    struct redis *redis = context;
    const char *why = what & BEV_EVENT_EOF ? "it closed the connection" : strerror(errno);
    unsigned long tls_error = redis->tls ? bufferevent_get_openssl_error(stream) : 0;
    if (what & BEV_EVENT_CONNECTED) {
        setsockopt(bufferevent_getfd(stream), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return;
    }
    if (bufferevent_socket_get_dns_error(stream))
        why = "its host name is unknown";
    give_up(redis, text_or(tls_error ? ERR_reason_error_string(tls_error) : NULL, why));
}

static void on_greeted(void *context, const redisReply *reply)
{
    if (reply && reply->type == REDIS_REPLY_ERROR)
        give_up(context, reply->str);
}

static struct bufferevent *new_stream(const struct redis *redis)
{
    int options = BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS;
    if (!redis->tls)
        return must(bufferevent_socket_new(redis->base, -1, options));
    SSL *tls = must(SSL_new(redis->tls));
    SSL_set_tlsext_host_name(tls, redis->url.host);
    must(SSL_set1_host(tls, redis->url.host) ? tls : NULL);
    return must(
        bufferevent_openssl_socket_new(redis->base, -1, tls, BUFFEREVENT_SSL_CONNECTING, options));
}

static int dial(const struct redis *redis)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!redis->socket_path)
        return bufferevent_socket_connect_hostname(
            redis->stream, redis->dns, AF_UNSPEC, redis->url.host,
            (int)strtol(text_or(redis->url.port, "6379"), NULL, 10));
    snprintf(address.sun_path, sizeof address.sun_path, "%s", redis->socket_path);
    return bufferevent_socket_connect(redis->stream, (struct sockaddr *)&address, sizeof address);
}

static void connect_and_greet(struct redis *redis)
{
    const struct url *url = &redis->url;
    redis->stream = new_stream(redis);
    redis->reader = must(redisReaderCreate());
    bufferevent_setcb(redis->stream, on_readable, NULL, on_event, redis);
    bufferevent_set_max_single_write(redis->stream, (size_t)MIB);
    bufferevent_enable(redis->stream, EV_READ);
    if (dial(redis) < 0)
        give_up(redis, strerror(errno));
    if (url->password)
        redis_send(redis,
                   (const char *[]){"AUTH", text_or(url->user, "default"), url->password, NULL},
                   on_greeted, redis);
    if (url->path && url->path[0] && url->path[1])
        redis_send(redis, (const char *[]){"SELECT", url->path + 1, NULL}, on_greeted, redis);
}

void redis_send(struct redis *redis, const char *const *words, redis_answer_f *answer,
                void *context)
{
    struct owed *owed = xalloc(sizeof *owed);
    char *command = NULL;
    int count = 0;
    if (!redis->stream)
        connect_and_greet(redis);
    while (words[count])
        count++;
    long long size = redisFormatCommandArgv(&command, count, (const char **)words, NULL);
    bufferevent_write(redis->stream, must(command), (size_t)size);
    redisFreeCommand(command);
    if (!redis->owed && !redis->failing)
        timer_set(redis->patience, ANSWER_TIMEOUT_MS);
    *owed = (struct owed){.answer = answer, .context = context};
    DL_APPEND(redis->owed, owed);
}

static int set_address(struct redis *redis, const char *url, const char *ca_file, struct error *err)
{
    if (text_starts(url, "unix:")) {
        redis->socket_path = arena_copy(&redis->arena, url + strlen("unix:"));
        return 0;
    }
    if (url_parse(&redis->arena, url, &redis->url, err) < 0)
        return -1;
    redis->dns = evdns_base_new(redis->base, EVDNS_BASE_INITIALIZE_NAMESERVERS |
                                                 EVDNS_BASE_DISABLE_WHEN_INACTIVE);
    if (!text_equal(redis->url.scheme, "rediss"))
        return 0;
    redis->tls = must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_verify(redis->tls, SSL_VERIFY_PEER, NULL);
    if (!(ca_file ? SSL_CTX_load_verify_file(redis->tls, ca_file)
                  : SSL_CTX_set_default_verify_paths(redis->tls)))
        return fail(err, "redis_ca: cannot read certificates from %s",
                    text_or(ca_file, "the system"));
    return 0;
}

struct redis *redis_new(struct event_base *base, const char *url, const char *ca_file,
                        struct error *err)
{
    struct redis *redis = xalloc(sizeof *redis);
    redis->base = base;
    redis->patience = must(evtimer_new(base, on_timeout, redis));
    if (set_address(redis, url, ca_file, err) == 0)
        return redis;
    redis_free(redis);
    return NULL;
}

void redis_free(struct redis *redis)
{
    if (!redis)
        return;
    hang_up(redis, false);
    event_free(redis->patience);
    if (redis->dns)
        evdns_base_free(redis->dns, 0);
    SSL_CTX_free(redis->tls);
    arena_free(&redis->arena);
    free(redis);
}

const char *redis_refusal(const struct redis *redis, const redisReply *reply)
{
    if (!reply)
        return redis->failure.text;
    return reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
}
