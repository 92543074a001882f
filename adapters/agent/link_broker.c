/* To the broker over TLS, trusting its key alone. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent.h"
#include "weir/files.h"

enum { HTTP_GONE = 410 };

/* Only "gone" is final. Whatever else the broker says may pass, as may its silence. */
static enum link_result ask(struct agent *agent, const char *object, struct http_request *request,
                            json_t **answer)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_REPLY struct http_reply reply = {0};
    request->url = arena_format(&arena, "%s/%s", ticket_text(agent, "url"), object);
    request->method = request->body ? "PUT" : "GET";
    request->headers[0] =
        arena_format(&arena, "Authorization: Bearer %s", ticket_text(agent, "token"));
    request->headers[1] = arena_format(&arena, AGENT_CLAIMANT_HEADER ": %s", agent->claimant.text);
    request->headers[2] = "Expect:";
    request->pin = ticket_text(agent, "pin");
    request->proxy = text_or(ticket_text(agent, "proxy"), "");
    request->session = &agent->session;
    if (http_send(request, &reply, &agent->link_error) < 0)
        return LINK_AGAIN;
    json_auto_t *body = json_loadb(reply.body, reply.size, 0, NULL);
    if (reply.status == 200) {
        if (answer)
            *answer = json_incref(body);
        return LINK_DONE;
    }
    fail(&agent->link_error, "the broker answered %ld: %s", reply.status,
         text_or(json_string_value(json_object_get(body, "detail")), "no reason given"));
    if (reply.status != HTTP_GONE)
        return LINK_AGAIN;
    agent->told_to_stop = true;
    return LINK_REFUSED;
}

static enum link_result claim(struct agent *agent)
{
    struct http_request request = {.body = agent->machine, .body_size = strlen(agent->machine)};
    return ask(agent, AGENT_CLAIM, &request, &agent->order);
}

static int append(void *fd, const char *data, size_t size)
{
    return file_write_at(*(int *)fd, data, size, lseek(*(int *)fd, 0, SEEK_END));
}

enum link_result broker_list_guests(struct agent *agent, json_t **tickets)
{
    return ask(agent, AGENT_GUESTS, &(struct http_request){0}, tickets);
}

static enum link_result fetch(struct agent *agent, const char *object, int fd)
{
    AUTO_FREE char *path = xformat("%s?offset=%" PRId64, object, (int64_t)lseek(fd, 0, SEEK_END));
    return ask(agent, path, &(struct http_request){.sink = append, .sink_context = &fd}, NULL);
}

/* Each answer says how much the broker has, so a piece that it lost is sent again. */
static enum link_result send_object(struct agent *agent, const char *object, int fd, int64_t size)
{
    int64_t *sent = text_equal(object, AGENT_LOG) ? &agent->log_sent : &agent->results_sent;
    AUTO_FREE char *piece = xalloc((size_t)MIN(PIECE_BYTES, size));
    do {
        json_auto_t *answer = NULL;
        AUTO_FREE char *path =
            xformat("%s?offset=%" PRId64 "%s", object, *sent, agent->cannot_move ? "&stays=1" : "");
        int64_t wanted = MIN(PIECE_BYTES, MAX(0, size - *sent));
        if (pread(fd, piece, (size_t)wanted, *sent) != wanted) {
            fail_errno(&agent->link_error, "cannot read the %s", object);
            return LINK_AGAIN;
        }
        enum link_result result =
            ask(agent, path, &(struct http_request){.body = piece, .body_size = (size_t)wanted},
                &answer);
        if (result != LINK_DONE)
            return result;
        *sent = json_integer_value(json_object_get(answer, "size"));
        if (json_is_true(json_object_get(answer, "stop")))
            agent->told_to_stop = true;
        agent->asked_for_checkpoint = json_is_true(json_object_get(answer, "checkpoint"));
    } while (*sent < size);
    return LINK_DONE;
}

static enum link_result report(struct agent *agent, const char *text)
{
    /* The broker reads all the results before it answers. */
    struct http_request request = {.body = text, .body_size = strlen(text), .timeout_ms = HOUR_MS};
    return ask(agent, AGENT_REPORT, &request, NULL);
}

const struct link link_broker = {claim, fetch, send_object, report};
