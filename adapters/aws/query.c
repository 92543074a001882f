#include <expat.h>
#include <stdarg.h>
#include <string.h>

#include "aws.h"
#include "weir/http.h"

#define CALL_TIMEOUT_MS (30 * SECOND_MS)

enum { DEEPEST_ELEMENT = 32 };

struct xml_reader {
    XML_Parser parser;
    json_t *open[DEEPEST_ELEMENT + 1];
    int depth;
    char text[8192]; /* of the innermost element */
};

static void start_element(void *context, const char *name, const char **attributes)
{
    (void)name, (void)attributes;
    struct xml_reader *reader = context;
    *reader->text = '\0';
    if (++reader->depth <= DEEPEST_ELEMENT)
        reader->open[reader->depth] = json_object();
}

static void take_text(void *context, const char *text, int length)
{
    struct xml_reader *reader = context;
    text_append(reader->text, sizeof reader->text, "%.*s", length, text);
}

static void end_element(void *context, const char *name)
{
    struct xml_reader *reader = context;
    if (reader->depth-- > DEEPEST_ELEMENT)
        return;
    json_t *parent = reader->open[reader->depth];
    json_t *element = reader->open[reader->depth + 1];
    if (json_object_size(element) == 0) {
        json_decref(element);
        element = json_string(reader->text);
    }
    if (strcmp(name, "item") != 0) {
        json_object_set_new(parent, reader->depth ? name : "root", element);
        return;
    }
    if (!json_object_get(parent, name))
        json_object_set_new(parent, name, json_array());
    json_array_append_new(json_object_get(parent, name), element);
}

static json_t *parse_xml(const char *text, size_t size)
{
    struct xml_reader reader = {.parser = must(XML_ParserCreate(NULL)), .open = {json_object()}};
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, start_element, end_element);
    XML_SetCharacterDataHandler(reader.parser, take_text);
    bool whole = XML_Parse(reader.parser, text, (int)size, true) == XML_STATUS_OK;
    json_t *root = whole ? json_incref(json_object_get(reader.open[0], "root")) : NULL;
    for (int depth = 0; depth <= reader.depth && depth <= DEEPEST_ELEMENT; depth++)
        json_decref(reader.open[depth]);
    XML_ParserFree(reader.parser);
    return root;
}

json_t *xml_at(json_t *element, const char *path)
{
    size_t length = strcspn(path, "/");
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)length, path);
    element = json_object_get(element, name);
    return path[length] ? xml_at(element, path + length + 1) : element;
}

const char *xml_text(json_t *element, const char *path)
{
    return text_or(json_string_value(xml_at(element, path)), NULL);
}

void query_begin(struct query *query, const char *service, const char *action)
{
    *query = (struct query){.service = service};
    query->form = must(open_memstream(&query->text, &query->size));
    fprintf(query->form, "Action=%s&Version=%s", action,
            strcmp(service, "sts") == 0 ? "2011-06-15" : "2016-11-15");
}

void query_add(struct query *query, const char *value, const char *key_format, ...)
{
    AUTO_ARENA struct arena arena = {0};
    va_list args;
    if (!value)
        return;
    fputc('&', query->form);
    va_start(args, key_format);
    vfprintf(query->form, key_format, args);
    va_end(args);
    fprintf(query->form, "=%s", http_escape(&arena, value));
}

static char *url_of(struct call *call, const char *service)
{
    const struct aws *aws = (struct aws *)call->target;
    const char *region = aws->vm.region;
    const char *endpoint = aws->vm.endpoint;
    if (strcmp(service, "sts") == 0)
        endpoint = text_or(aws->sts_endpoint, endpoint);
    if (endpoint)
        return arena_format(&call->arena, "%s/", endpoint);
    return arena_format(&call->arena, "https://%s.%s.amazonaws.%s/", service, region,
                        text_starts(region, "eusc-") ? "eu"
                        : text_starts(region, "cn-") ? "com.cn"
                                                     : "com");
}

static int take_reply(struct call *call, struct query *query, const struct http_reply *http)
{
    query->reply = parse_xml(http->body, http->size);
    if (http->status == 200 && query->reply)
        return 0;
    json_t *error = xml_at(query->reply, xml_at(query->reply, "Errors") ? "Errors/Error" : "Error");
    query->code = xml_text(error, "Code");
    return fail(&call->err, "%s (HTTP %ld): %.160s", text_or(query->code, "no valid answer"),
                http->status, text_or(xml_text(error, "Message"), query->service));
}

/* libcurl 7.88 signs correctly only for a POST to / with no headers but these two. */
int query_send(struct call *call, struct query *query, const struct aws_keys *keys)
{
    struct arena *arena = &call->arena;
    AUTO_REPLY struct http_reply http = {0};
    fflush(query->form);
    struct http_request request = {
        .url = url_of(call, query->service),
        .headers = {"Content-Type: application/x-www-form-urlencoded"},
        .body = query->text,
        .body_size = query->size,
        .timeout_ms = CALL_TIMEOUT_MS,
    };
    if (keys) {
        request.sigv4 = arena_format(arena, "aws:amz:%s:%s",
                                     ((struct vm_target *)call->target)->region, query->service);
        request.key_id = keys->id;
        request.key_secret = keys->secret;
        if (*keys->token)
            request.headers[1] = arena_format(arena, "X-Amz-Security-Token: %s", keys->token);
    }
    int result = http_send(&request, &http, &call->err);
    query->sent = http.sent;
    query->status = http.status;
    return result < 0 ? -1 : take_reply(call, query, &http);
}

void query_free(struct query *query)
{
    if (query->form)
        fclose(query->form);
    free(query->text);
    json_decref(query->reply);
}
