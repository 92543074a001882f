/* Where a job should go, and when. The order of authority is policy, budget, SLA, cost. */
#include <inttypes.h>
#include <sys/param.h>

#include "deciding.h"

static bool is_cloud(const struct choice *choice)
{
    return choice->pool->target->place.kind == KIND_CLOUD;
}

static void limit_room(struct choice *choice, const struct scheduler *scheduler,
                       const struct subject *subject)
{
    const struct pool *pool = choice->pool;
    const struct team *team = subject->team;
    enum room room = pool_room(pool, &choice->reason);
    if (choice->idle && pool->reserved_for && pool->reserved_for != subject->job->id) {
        deny(&choice->reason, "its GPUs are being kept for job %" PRId64 ", which is overdue",
             pool->reserved_for);
        room = ROOM_NONE;
    }
    if (choice->hold && team && team->budget) {
        int64_t left = team->budget->monthly -
                       state_committed(scheduler->state, team->name, scheduler->now_ms);
        if (choice->hold > left) {
            deny(&choice->reason, "it could cost %s, and team %s has %s of its budget left",
                 format_money(choice->hold).text, team->name, format_money(MAX(0, left)).text);
            room = ROOM_NONE;
        }
    }
    choice->room = MIN(choice->room, room);
    choice->idle &= room != ROOM_NONE;
}

/* Starts vary, so leave a little early: a quarter of the delay, and a tenth of the wait or 1 min.
 */
static int64_t leave_ms(const struct job *job, const struct target *target)
{
    if (!job->start_by_ms)
        return NEVER;
    int64_t wait_ms = job->start_by_ms - job->submitted_ms;
    int64_t margin_ms = MAX(target->start_delay_ms / 4, MIN(MINUTE_MS, wait_ms / 10));
    return job->start_by_ms - target->start_delay_ms - margin_ms;
}

static bool in_time(const struct choice *choice, const struct job *job, int64_t now_ms)
{
    return !job->start_by_ms || now_ms + choice->pool->target->start_delay_ms <= job->start_by_ms;
}

/* Higher is better. Among equals the cheaper wins. */
static int merit(const struct choice *choice, const struct job *job, int64_t now_ms)
{
    bool prompt = is_cloud(choice) ? in_time(choice, job, now_ms) : choice->idle;
    return 2 * (choice->room != ROOM_NONE) + prompt;
}

static void prefer(const struct choice **best, const struct choice *choice, const struct job *job,
                   int64_t now_ms)
{
    int lead = *best ? merit(choice, job, now_ms) - merit(*best, job, now_ms) : 1;
    if (lead > 0 || (lead == 0 && choice->cost < (*best)->cost))
        *best = choice;
}

static int64_t burst_ms(const struct plan *plan, const struct job *job)
{
    if (!plan->burst)
        return NEVER;
    if (!plan->core) /* there is nothing to wait for */
        return job->submitted_ms;
    /* However tight the SLA, a core with idle GPUs gets the time it needs to start the job. */
    int64_t core_ms = plan->core->idle ? plan->core->pool->target->start_delay_ms : 0;
    return MAX(plan->burst->leave_ms, job->submitted_ms + core_ms);
}

const struct plan *scheduler_plan(struct scheduler *scheduler, const struct job *job)
{
    struct plan *plan = &scheduler->plan;
    struct subject subject = policy_subject(scheduler->policy, job);
    plan->count = scheduler->pool_count;
    plan->core = plan->burst = NULL;
    for (size_t i = 0; i < plan->count; i++) {
        struct choice *choice = &plan->choices[i];
        const struct target *target = scheduler->pools[i]->target;
        *choice = (struct choice){.pool = scheduler->pools[i]};
        choice->allowed = policy_permits_target(scheduler->policy, scheduler->site, &subject,
                                                target, &choice->reason) &&
                          choice_fit(choice, scheduler, job);
        if (!choice->allowed)
            continue;
        limit_room(choice, scheduler, &subject);
        choice->leave_ms = leave_ms(job, target);
        prefer(is_cloud(choice) ? &plan->burst : &plan->core, choice, job, scheduler->now_ms);
    }
    plan->possible = plan->core || plan->burst;
    plan->burst_ms = burst_ms(plan, job);
    return plan;
}
