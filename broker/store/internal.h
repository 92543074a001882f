/* What the store's own files share. */
#pragma once

#include <event2/buffer.h>

#include "redis.h"
#include "store.h"

/* One hash tag, so that a script may touch them all. */
#define KEY_FORMAT "{weir}:format"
#define KEY_LEASE "{weir}:lease"
#define KEY_FENCE "{weir}:fence"     /* the token of the one server that may write */
#define KEY_HEAD "{weir}:head"       /* the last event's number */
#define KEY_LOG "{weir}:log"         /* a stream: batches of lines, each under its last number */
#define KEY_JOBS "{weir}:jobs"       /* the snapshot's records, by id */
#define KEY_SUMMARY "{weir}:summary" /* and the rest of it */

/* journal.c: every event, kept in a file after Redis has let go of it */
struct journal {
    int fd;
    int64_t seq;              /* the last one, as found at the start */
    struct evbuffer *backlog; /* what a full disk has not taken yet */
};

int journal_open(struct journal *journal, const char *state_dir, struct error *err);
void journal_append(struct journal *journal, const char *lines, size_t size);
bool journal_complete(struct journal *journal);
void journal_close(struct journal *journal);

/* history.c: settled jobs, by id */
struct history {
    int records_fd;
    int index_fd;
};

int history_open(struct history *history, const char *state_dir, struct error *err);
int history_add(const struct history *history, const struct job *job);
void history_close(const struct history *history);

/* private.c: the redis-server that weir runs when the site names none */
struct private_redis {
    char *folder; /* NULL: the site has its own */
    pid_t pid;    /* 0 if it was adopted */
};

int private_redis_ensure(struct private_redis *server, struct error *err);
void private_redis_stop(struct private_redis *server, struct redis *redis, struct event_base *base);

struct store {
    struct event_base *base;
    struct tasks *tasks;
    struct state *state;
    struct redis *redis;
    struct private_redis private;
    struct journal journal;
    struct history history;

    /* lease.c */
    struct label holder;
    struct label fence;
    struct event *heartbeat;
    struct error trouble; /* empty while all is well */
    struct error finding; /* of the heartbeat under way */
    int64_t troubled_ms;

    /* store.c. One batch is under way at a time, so the log can have no gaps. */
    struct label head; /* digest of the last event's line */
    struct evbuffer *gathering;
    struct evbuffer *batch;
    int64_t batch_seq;
    int64_t durable_seq;
    int64_t batches; /* made, or found in the log */
    bool sending;
    struct event *flush;
    struct store_waiter *waiters;

    /* snapshot.c */
    int64_t snapshot_events;
    int64_t snapshot_seq;
    struct snapshot *snapshot;
};

/* lease.c: the right to write, and whether Redis deserves to be written to */
int lease_take(struct store *store, struct error *err);
void lease_release(struct store *store);

/* Runs a write command only if this server still leads. `words` starts with the command and key. */
void lease_write(struct store *store, const char *const *words, redis_answer_f *answer,
                 void *context);
void lease_append(struct store *store, const char *lines, redis_answer_f *answer);

/* Notes a failure, and ends the process if another server has taken over. */
bool lease_failed(struct store *store, const redisReply *reply);

/* store.c */
void store_flush(struct store *store);
void store_dismiss_impatient(struct store *store);

/* Runs the loop until the answer has come. For the start and the end only. */
int store_ask(struct store *store, const char *const *words,
              int (*take)(struct store *store, const redisReply *reply, void *context,
                          struct error *err),
              void *context, struct error *err);

/* restore.c */
int store_restore(struct store *store, struct error *err);

/* snapshot.c */
void snapshot_consider(struct store *store);
void snapshot_free(struct store *store);
