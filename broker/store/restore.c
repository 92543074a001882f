/* A restart: the snapshot, then the log, through the same fold as live traffic. */
#include <inttypes.h>
#include <string.h>

#include "internal.h"
#include "weir/digest.h"

static int take_records(struct store *store, const redisReply *reply, void *context,
                        struct error *err)
{
    struct label *cursor = context;
    const redisReply *pairs = reply->element[1];
    snprintf(cursor->text, sizeof cursor->text, "%s", reply->element[0]->str);
    for (size_t i = 1; i < pairs->elements; i += 2) {
        json_auto_t *record = json_loads(pairs->element[i]->str, 0, NULL);
        struct job *job = job_restore(record, err);
        if (!job)
            return fail_within(err, "the record of job %s", pairs->element[i - 1]->str);
        job->saved_seq = job->seq;
        if (state_job(store->state, job->id)) /* a scan may give a key twice */
            job_free(job);
        else
            state_add_job(store->state, job);
    }
    return 0;
}

static int restore_jobs(struct store *store, struct error *err)
{
    struct label cursor = {"0"};
    do {
        const char *const scan[] = {"HSCAN", KEY_JOBS, cursor.text, "COUNT", "1000", NULL};
        if (store_ask(store, scan, take_records, &cursor, err) < 0)
            return -1;
    } while (strcmp(cursor.text, "0") != 0);
    return 0;
}

static int take_summary(struct store *store, const redisReply *reply, void *unused,
                        struct error *err)
{
    (void)unused;
    if (reply->type == REDIS_REPLY_NIL)
        return 0;
    json_auto_t *summary = json_loads(reply->str, 0, NULL);
    text_append(store->head.text, sizeof store->head.text, "%s",
                text_or(json_string_value(json_object_get(summary, "head")), ""));
    return state_restore_summary(store->state, json_object_get(summary, "state"), err);
}

static int check_event(const struct store *store, const struct event *event, struct error *err)
{
    if (event->format > STATE_FORMAT)
        return fail(err, "it has format %" PRId64 ", from a newer weir; upgrade this one",
                    event->format);
    if (event->seq != store->state->seq + 1 ||
        !text_equal(text_or(event->prev, ""), store->head.text))
        return fail(err,
                    "it does not follow from the one before, so the log was changed or damaged");
    return 0;
}

static int replay_line(struct store *store, const char *line, size_t length, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *object = json_loadb(line, length, 0, NULL);
    struct event event = {0};
    int64_t seq = json_integer_value(json_object_get(object, "seq"));
    if (seq > 0 && seq <= store->snapshot_seq) /* a batch may straddle the snapshot */
        return 0;
    int result = schema_restore(&arena, &type_event, object, &event, err);
    if (result < 0 || check_event(store, &event, err) < 0) {
        job_free(event.job);
        return fail_within(err, "event %" PRId64, store->state->seq + 1);
    }
    state_apply(store->state, &event);
    store->durable_seq = event.seq;
    store->head = digest_bytes(line, length);
    if (event.seq > store->journal.seq)
        journal_append(&store->journal, line, length + 1);
    return 0;
}

static int take_batches(struct store *store, const redisReply *reply, void *more, struct error *err)
{
    *(bool *)more = reply->elements > 0;
    for (size_t i = 0; i < reply->elements; i++) {
        const char *line = reply->element[i]->element[1]->element[1]->str;
        for (const char *end; (end = strchr(line, '\n')); line = end + 1)
            if (replay_line(store, line, (size_t)(end - line), err) < 0)
                return -1;
        store->batches++;
    }
    return 0;
}

static int replay_log(struct store *store, struct error *err)
{
    store->snapshot_seq = store->durable_seq = store->state->seq;
    for (bool more = true; more;) {
        int64_t before = store->state->seq;
        AUTO_FREE char *from = xformat("%" PRId64, before + 1);
        const char *const range[] = {"XRANGE", KEY_LOG, from, "+", "COUNT", "200", NULL};
        if (store_ask(store, range, take_batches, &more, err) < 0)
            return -1;
        more &= store->state->seq > before;
    }
    return 0;
}

static int check_head(struct store *store, const redisReply *reply, void *unused, struct error *err)
{
    (void)unused;
    int64_t known = reply->str ? strtoll(reply->str, NULL, 10) : 0;
    known = known > store->journal.seq ? known : store->journal.seq;
    if (known <= store->state->seq)
        return 0;
    return fail(err,
                "it has %" PRId64 " events, but %" PRId64 " were stored; use the Redis that "
                "belongs to this state_dir, or start afresh with both empty",
                store->state->seq, known);
}

int store_restore(struct store *store, struct error *err)
{
    if (restore_jobs(store, err) < 0 ||
        store_ask(store, (const char *[]){"GET", KEY_SUMMARY, NULL}, take_summary, NULL, err) < 0 ||
        replay_log(store, err) < 0 ||
        store_ask(store, (const char *[]){"GET", KEY_HEAD, NULL}, check_head, NULL, err) < 0)
        return fail_within(err, "Redis");
    state_sort_jobs(store->state);
    return 0;
}
