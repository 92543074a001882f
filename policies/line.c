/* The jobs that wait for room on a cloud or in Slurm's own queue, oldest first. */
#include <utlist.h>

#include "deciding.h"

/* Bounds on one pass, so that a long line never holds up the caller. */
enum { MOST_SERVED = 1000, MOST_PASSED_OVER = 200 };

void line_join(struct pool *pool, struct job *job)
{
    uint64_t bit = UINT64_C(1) << pool->index % 64;
    if (job->waits_on[pool->index / 64] & bit)
        return;
    job->waits_on[pool->index / 64] |= bit;
    struct waiter *waiter = xalloc(sizeof *waiter);
    waiter->job_id = job->id;
    DL_APPEND(pool->line, waiter);
}

static void leave(struct pool *pool, struct waiter *waiter, struct job *job)
{
    if (job)
        job->waits_on[pool->index / 64] &= ~(UINT64_C(1) << pool->index % 64);
    DL_DELETE(pool->line, waiter);
    free(waiter);
}

void line_clear(struct pool *pool)
{
    while (pool->line)
        leave(pool, pool->line, NULL);
}

/* If many are passed over they go to the back, or one team at its limit would hold up all the
 * others. */
void line_serve(struct scheduler *scheduler, struct pool *pool)
{
    struct waiter *waiter, *next = NULL;
    struct hint ignored;
    int passed_over = 0;
    int served = 0;
    DL_FOREACH_SAFE(pool->line, waiter, next) {
        struct job *job = state_job(scheduler->state, waiter->job_id);
        if ((pool->choked = pool_room(pool, &ignored) != ROOM_NOW))
            break;
        if (++served > MOST_SERVED) {
            pool->line_ms = 0;
            break;
        }
        if (!job || !job_decide(scheduler, job, pool))
            leave(pool, waiter, job);
        else if (++passed_over == MOST_PASSED_OVER)
            break;
    }
    while (passed_over == MOST_PASSED_OVER && next && pool->line != next) {
        waiter = pool->line;
        DL_DELETE(pool->line, waiter);
        DL_APPEND(pool->line, waiter);
    }
}
