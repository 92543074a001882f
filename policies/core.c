/*
 * Who gets a core that weir orders. Jobs that are alike wait in one group, the most pressing at its
 * head, so a pass looks at a few heads however long the queue is.
 */
#include <sys/param.h>

#include "deciding.h"

#define RECONSIDER_MS MINUTE_MS /* what was held back may go once its slack has shrunk */

struct likeness {
    struct shape shape;
    const struct habit *habit;
    struct usage *usage;
    int64_t priority;
    int64_t limit_order; /* of magnitude of the time limit */
    uint64_t demands;    /* a digest of all else that decides where it fits */
    uint64_t pools[MOST_TARGETS / 64];
    int64_t homebound; /* not bool, as padding would spoil the key */
    int64_t mover;
};

struct group {
    struct likeness likeness;
    struct heap heap;
    int64_t latest_ms;
    UT_hash_handle hh;
};

static uint64_t digest_demands(const struct job_spec *spec)
{
    uint64_t digest = (uint64_t)spec->cpus + 31 * (uint64_t)spec->memory_bytes +
                      961 * (uint64_t)spec->gpu_memory_bytes;
    EACH(gpus, spec->gpus)
        for (const char *at = text_or(gpus->name, "*"); *at; at++)
            digest = 31 * digest + (uint64_t)(*at + gpus->count);
    return digest;
}

static int64_t due_ms(const struct job *job, const struct plan *plan, bool homebound)
{
    const struct attempt *run = job_run(job);
    if (run) /* the one that has been away longest goes first */
        return run->started_ms;
    if (!homebound)
        return plan->burst_ms;
    return job_due_ms(job);
}

static struct group *group_for(struct scheduler *scheduler, const struct likeness *likeness)
{
    unsigned char key[sizeof *likeness];
    struct group *group;
    memcpy(key, likeness, sizeof key);
    HASH_FIND(hh, scheduler->groups, key, sizeof key, group);
    if (!group) {
        group = xalloc(sizeof *group);
        memcpy(&group->likeness, key, sizeof key);
        HASH_ADD(hh, scheduler->groups, likeness, sizeof key, group);
    }
    return group;
}

void core_join(struct scheduler *scheduler, struct job *job, const struct plan *plan,
               uint64_t *pools)
{
    bool mover = job_run(job) != NULL;
    bool stranded = plan->burst_ms == NEVER ||
                    (plan->burst->room == ROOM_NONE && plan->burst_ms <= scheduler->now_ms) ||
                    plan->burst->unaffordable;
    int64_t gpus = plan->core->gpus->count;
    struct likeness likeness = {
        .shape = {gpus, job->spec.nodes, job->spec.odd_gpus, job_gpus(job, gpus)},
        .habit = job->habits[1],
        .usage = usage_of_team(scheduler, job),
        .priority = job->spec.priority,
        .limit_order = __builtin_clzll((uint64_t)job->spec.time_ms),
        .demands = digest_demands(&job->spec),
        .homebound = stranded && !mover,
        .mover = mover,
    };
    memcpy(likeness.pools, pools, sizeof likeness.pools);
    struct group *group = group_for(scheduler, &likeness);
    int64_t key_ms = due_ms(job, plan, likeness.homebound);
    if (is_first_come(scheduler, plan->core->pool) && !mover)
        key_ms = job->submitted_ms;
    job->group = group;
    group->latest_ms = MAX(group->latest_ms, key_ms);
    heap_set(&group->heap, &job->turn, job, key_ms);
}

void core_leave(struct job *job)
{
    if (job->group)
        heap_remove(&job->group->heap, &job->turn);
    job->group = NULL;
}

static void drop_group(struct scheduler *scheduler, struct group *group)
{
    HASH_DEL(scheduler->groups, group);
    free(group->heap.items);
    free(group);
}

void core_free(struct scheduler *scheduler)
{
    while (scheduler->groups)
        drop_group(scheduler, scheduler->groups);
}

int64_t core_gpus_ahead(const struct scheduler *scheduler, const struct job *job)
{
    int64_t own_ms = job_due_ms(job);
    double gpus = 0;
    EACH_HASHED(group, scheduler->groups) {
        int64_t first_ms = heap_first_ms(&group->heap);
        if (!group->likeness.homebound || group->likeness.priority < job->spec.priority ||
            first_ms > own_ms)
            continue;
        double part = own_ms >= group->latest_ms
                          ? 1
                          : (double)(own_ms - first_ms) / (double)(group->latest_ms - first_ms);
        gpus += part * (double)(group->heap.count - (job->group == group)) *
                (double)group->likeness.shape.total_gpus;
    }
    return (int64_t)gpus;
}

/* Returns false if the group has nobody who could be given this pool. */
static bool put_forward(const struct pool *pool, struct group *group, struct contender *contender)
{
    const struct likeness *likeness = &group->likeness;
    struct job *job = heap_first(&group->heap);
    if (!job || !(likeness->pools[pool->index / 64] >> pool->index % 64 & 1) ||
        !usage_allows(likeness->usage, job, likeness->shape.total_gpus))
        return false;
    *contender = (struct contender){
        .group = group,
        .job = job,
        .shape = likeness->shape,
        .due_ms = job->turn.at_ms,
        .homebound = likeness->homebound,
        .mover = likeness->mover,
        .favour = likeness->usage ? likeness->usage->favour : 1,
    };
    return true;
}

struct pass {
    struct scheduler *scheduler;
    struct pool *pool;
    struct contender *all; /* those that fit first */
    size_t fitting;
    struct contender blocked; /* the best of those that do not */
    bool held_back;
};

static void note_blocked(struct pass *pass, struct contender *contender)
{
    if (!is_ranked(pass->scheduler, pass->pool) ||
        !spare_fits(&pass->pool->working, &contender->shape))
        return;
    rank_blocked(pass->scheduler, pass->pool, contender);
    if (!pass->blocked.job || outranks(contender, &pass->blocked))
        pass->blocked = *contender;
}

/* The blocked are ranked only if anyone fits, which on a busy core is seldom. */
static void gather(struct pass *pass)
{
    struct scheduler *scheduler = pass->scheduler;
    size_t room = HASH_COUNT(scheduler->groups);
    size_t blocked_from = room;
    struct group *group, *next;
    pass->all = scheduler->contenders =
        must(reallocarray(scheduler->contenders, room + 1, sizeof *pass->all));
    HASH_ITER(hh, scheduler->groups, group, next) {
        struct contender contender;
        if (group->heap.count == 0) {
            drop_group(scheduler, group);
        } else if (!put_forward(pass->pool, group, &contender)) {
            continue;
        } else if (!spare_fits(&pass->pool->spare, &contender.shape)) {
            pass->all[--blocked_from] = contender;
        } else {
            rank_contender(scheduler, pass->pool, &contender);
            bool admitted = leaves_room(scheduler, pass->pool, &contender, &pass->blocked);
            pass->all[pass->fitting] = contender;
            pass->fitting += admitted;
            pass->held_back |= !admitted;
        }
    }
    for (size_t i = blocked_from; pass->fitting && i < room; i++)
        note_blocked(pass, &pass->all[i]);
}

/* Returns whether the job took the offer. */
static bool offer_core(const struct pass *pass, struct job *job)
{
    int64_t open = pass->pool->holding->open;
    pass->scheduler->offered = pass->pool;
    job_decide(pass->scheduler, job, NULL);
    pass->scheduler->offered = NULL;
    return pass->pool->holding->open > open || !job->group;
}

/* Returns whether its group has another to put forward. */
static bool consider(struct pass *pass, struct contender *best)
{
    if (!spare_fits(&pass->pool->spare, &best->shape)) {
        note_blocked(pass, best);
        return false;
    }
    if (!leaves_room(pass->scheduler, pass->pool, best, &pass->blocked)) {
        pass->held_back = true;
        return false;
    }
    if (!offer_core(pass, best->job)) { /* the free GPUs are of another type, say */
        best->misfit = true;
        note_blocked(pass, best);
        return false;
    }
    if (!put_forward(pass->pool, best->group, best))
        return false;
    rank_contender(pass->scheduler, pass->pool, best);
    return true;
}

void core_serve(struct scheduler *scheduler, struct pool *pool)
{
    struct pass pass = {.scheduler = scheduler, .pool = pool};
    const struct job *favoured = state_job(scheduler->state, pool->reserved_for);
    struct hint ignored;
    if (!favoured || !favoured->group || favoured->hold_off_ms < scheduler->now_ms)
        pool->reserved_for = 0;
    usage_weigh(scheduler);
    gather(&pass);
    while (pass.fitting && !(pool->choked = pool_room(pool, &ignored) != ROOM_NOW)) {
        struct contender *best = pass.all;
        for (size_t i = 1; i < pass.fitting; i++)
            best = outranks(&pass.all[i], best) ? &pass.all[i] : best;
        if (!consider(&pass, best))
            *best = pass.all[--pass.fitting];
    }
    if (pass.held_back)
        pool->line_ms = MIN(pool->line_ms, scheduler->now_ms + RECONSIDER_MS);
}
