/* A Redis client: hiredis's encoder and reader over a libevent stream, plain or TLS. */
#pragma once

#include <event2/event.h>
#include <hiredis/hiredis.h>

#include "weir/error.h"

/* `reply` is NULL if the connection failed; the command's outcome is then unknown. */
typedef void redis_answer_f(void *context, const redisReply *reply);

struct redis *redis_new(struct event_base *base, const char *url, const char *ca_file,
                        struct error *err);
void redis_free(struct redis *redis); /* unanswered commands are dropped */

/* Connects if need be. `words` ends with NULL. `answer` may be NULL, and is never called from here.
 */
void redis_send(struct redis *redis, const char *const *words, redis_answer_f *answer,
                void *context);

/* The reason, if the reply is an error or there was none; otherwise NULL. */
const char *redis_refusal(const struct redis *redis, const redisReply *reply);
