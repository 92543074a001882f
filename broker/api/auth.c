/* Who is calling: a bearer token says, or on the unix socket the kernel does. */
#include <event2/bufferevent.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "internal.h"
#include "weir/account.h"
#include "weir/clock.h"
#include "weir/digest.h"

#define LOOKUP_LIFETIME_MS MINUTE_MS

struct known_user {
    struct arena arena;
    struct principal principal;
    int64_t until_ms;
    UT_hash_handle hh;
};

static void forget(struct api *api, struct known_user *user)
{
    HASH_DEL(api->users, user);
    arena_free(&user->arena);
    free(user);
}

void forget_users(struct api *api)
{
    while (api->users)
        forget(api, api->users);
}

static struct principal look_up(struct api *api, const char *name, bool admin)
{
    struct known_user *user;
    struct account account;
    HASH_FIND_STR(api->users, name, user);
    if (user && user->until_ms < clock_steady_ms()) {
        forget(api, user);
        user = NULL;
    }
    if (!user) {
        user = xalloc(sizeof *user);
        user->until_ms = clock_steady_ms() + LOOKUP_LIFETIME_MS;
        user->principal = (struct principal){.user = arena_copy(&user->arena, name), .uid = UNSET};
        if (account_by_name(&user->arena, name, &account)) {
            user->principal.uid = account.uid;
            user->principal.groups = account_groups(&user->arena, &account);
        }
        HASH_ADD_KEYPTR(hh, api->users, user->principal.user, strlen(name), user);
    }
    struct principal who = user->principal;
    who.admin = admin;
    return who;
}

/* Root and the broker's own user can read admin.token anyway. */
static bool identify_peer(struct request *request, struct principal *who)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request->http);
    struct ucred peer;
    socklen_t size = sizeof peer;
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    *who = look_up(request->api, account_name(&request->arena, peer.uid),
                   peer.uid == 0 || peer.uid == geteuid());
    return true;
}

static bool identify_bearer(struct request *request, const char *secret, struct principal *who)
{
    struct label digest = digest_bytes(secret, strlen(secret));
    const struct token *token = state_token(&request->broker->state, digest.text);
    if (token && (!token->expires_ms || clock_now_ms() < token->expires_ms))
        *who = look_up(request->api, token->user, token->admin);
    else if (digest_equal(digest.text, request->broker->admin_digest))
        *who = look_up(request->api, request->api->own_user, true);
    else
        return false;
    return true;
}

static bool identify(struct request *request, enum door door, enum access access,
                     struct principal *who)
{
    const char *header = request_header(request, "Authorization");
    const char *secret = header && strncasecmp(header, "Bearer ", 7) == 0 ? header + 7 : NULL;
    if (access == ACCESS_AGENT)
        return digest_equal(secret, attempt_token(request->broker, request->name).text);
    if (header)
        return secret && identify_bearer(request, secret, who);
    return door == DOOR_UNIX && identify_peer(request, who);
}

bool authenticate(struct request *request, enum door door, enum access access,
                  struct principal *who)
{
    *who = (struct principal){0};
    if (access == ACCESS_ANYONE)
        return true;
    if (!identify(request, door, access, who)) {
        evhttp_add_header(evhttp_request_get_output_headers(request->http), "WWW-Authenticate",
                          "Bearer");
        reply_problem(request, 401,
                      "the token is missing, unknown, expired or revoked; an admin "
                      "makes one with weir token create");
        return false;
    }
    if (access == ACCESS_ADMIN && !who->admin) {
        reply_problem(request, 403, "only an admin may do this");
        return false;
    }
    return true;
}
