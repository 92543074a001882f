/* The order in which jobs get their decisions. */
#include <sys/param.h>
#include <utlist.h>

#include "deciding.h"

/* Bounds on one run, so that a long queue never holds up the caller. */
enum { MOST_DECISIONS = 1000, MOST_PASSED_OVER = 200 };

/* A job with no SLA counts as overdue after this long. */
#define PATIENCE_MS (12 * HOUR_MS)

struct pool *scheduler_pool(const struct scheduler *scheduler, const char *target)
{
    for (size_t i = 0; i < scheduler->pool_count; i++)
        if (strcasecmp(scheduler->pools[i]->holding->name, target) == 0)
            return scheduler->pools[i];
    return NULL;
}

int scheduler_check_site(const struct state *state, const struct site *site, struct error *err)
{
    const char *currency = state->installation.currency;
    if (currency && strcasecmp(currency, site->currency.code) != 0)
        return fail(err, "currency: the stored costs are in %s; keep it, and add rates for others",
                    currency);
    EACH(holding, state->holdings) {
        if (!holding->attempts && !holding->machines)
            continue;
        const char *address =
            holding->attempts ? holding->attempts->address : holding->machines->address;
        const struct target *target = item_find(site->targets, holding->name);
        if (!target || !text_equal(target->address, address))
            return fail(err,
                        "the target %s (%s) still has live machines or jobs; keep it until "
                        "they have ended, or cancel them",
                        holding->name, address);
    }
    return 0;
}

void scheduler_wake_all(struct scheduler *scheduler)
{
    EACH_HASHED(job, scheduler->state->jobs)
        if (!job_settled(job))
            agenda_wake(&scheduler->agenda, job, 0);
}

/* A target that stays keeps what has been learned about it. */
static struct pool *take_pool(struct pool **pools, size_t count, const struct target *target)
{
    for (size_t i = 0; i < count; i++) {
        struct pool *pool = pools[i];
        if (pool && strcasecmp(pool->holding->name, target->place.name) == 0 &&
            text_equal(pool->target->address, target->address)) {
            pools[i] = NULL;
            return pool;
        }
    }
    return pool_new();
}

void scheduler_configure(struct scheduler *scheduler, const struct site *site,
                         const struct policy *policy)
{
    struct pool *old[MOST_TARGETS];
    size_t old_count = scheduler->pool_count;
    memcpy(old, scheduler->pools, sizeof old);
    scheduler->site = site;
    scheduler->policy = policy;
    scheduler->pool_count = 0;
    if (!scheduler->since_ms)
        scheduler->since_ms = scheduler->now_ms;
    EACH_TARGET(target, site) {
        struct pool *pool = take_pool(old, old_count, target);
        pool_configure(pool, scheduler->state, target, scheduler->pool_count);
        scheduler->pools[scheduler->pool_count++] = pool;
    }
    for (size_t i = 0; i < old_count; i++)
        if (old[i])
            pool_free(old[i]);
    EACH_HASHED(job, scheduler->state->jobs)
        memset(job->waits_on, 0, sizeof job->waits_on);
    scheduler_wake_all(scheduler);
}

void scheduler_free(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->pool_count; i++)
        pool_free(scheduler->pools[i]);
    free(scheduler->agenda.jobs);
}

void scheduler_post(struct scheduler *scheduler, struct event *event)
{
    event->seq = scheduler->state->seq + 1;
    event->at_ms = scheduler->now_ms;
    if (scheduler->record)
        scheduler->record(scheduler->context, event);
    state_apply(scheduler->state, event);
    struct job *job = state_job(scheduler->state, event->job_id);
    if (job)
        agenda_wake(&scheduler->agenda, job, 0);
}

static bool overdue(const struct job *job, int64_t now_ms)
{
    return now_ms >= (job->start_by_ms ? job->start_by_ms : job->submitted_ms + PATIENCE_MS);
}

/* Oldest first. A job that fits may overtake one that does not, until that one is overdue. */
static void serve_line(struct scheduler *scheduler, struct pool *pool)
{
    struct waiter *waiter, *next;
    struct hint ignored;
    int passed_over = 0;
    int served = 0;
    pool->reserved_for = 0;
    pool->line_ms = NEVER;
    DL_FOREACH_SAFE(pool->line, waiter, next) {
        struct job *job = state_job(scheduler->state, waiter->job_id);
        if (pool_room(pool, &ignored) != ROOM_NOW || passed_over == MOST_PASSED_OVER)
            break;
        if (++served > MOST_DECISIONS) {
            pool->line_ms = 0;
            break;
        }
        if (!job || !job_decide(scheduler, job, pool)) {
            pool_leave_line(pool, waiter, job);
        } else if (pool->target->capacity == CAPACITY_SLOTS &&
                   pool->target->place.kind == KIND_PRIVATE && overdue(job, scheduler->now_ms)) {
            pool->reserved_for = job->id;
            break;
        } else {
            passed_over++;
        }
    }
    pool->line_version = pool->holding->version;
}

static int64_t line_due_ms(const struct pool *pool)
{
    return pool->line_version == pool->holding->version ? pool->line_ms : 0;
}

static void serve_lines(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->pool_count; i++)
        if (line_due_ms(scheduler->pools[i]) <= scheduler->now_ms)
            serve_line(scheduler, scheduler->pools[i]);
}

int64_t scheduler_run(struct scheduler *scheduler)
{
    struct job *job;
    serve_lines(scheduler); /* those who have waited come before newcomers */
    for (int i = 0;
         i < MOST_DECISIONS && (job = agenda_take(&scheduler->agenda, scheduler->now_ms)); i++)
        job_decide(scheduler, job, NULL);
    int64_t next_ms = agenda_next_ms(&scheduler->agenda);
    for (size_t i = 0; i < scheduler->pool_count; i++)
        next_ms = MIN(next_ms, line_due_ms(scheduler->pools[i]));
    return next_ms;
}
