/* Moves one job on from wherever it stands. It looks only at state, so it can run again safely. */
#include <inttypes.h>
#include <sys/param.h>

#include "deciding.h"

/* How long a cancelled job has to stop and hand in what it has. */
#define STOP_GRACE_MS (2 * MINUTE_MS)

struct turn {
    struct scheduler *scheduler;
    struct job *job;
    const struct pool *asking;
    bool waiting; /* for room in that pool */
};

/* Whether the time has come. If not, the job is woken then. */
static bool reached(const struct turn *turn, int64_t when_ms)
{
    if (when_ms <= turn->scheduler->now_ms)
        return true;
    agenda_wake(&turn->scheduler->agenda, turn->job, when_ms);
    return false;
}

static void settle_attempts(const struct turn *turn)
{
    EACH(attempt, turn->job->attempts) {
        if (attempt_open(attempt) || attempt->settled || attempt->machines ||
            attempt->launch == LAUNCH_CALLING)
            continue;
        attempt_post(turn->scheduler, attempt,
                     &(struct event){.type = EVENT_ATTEMPT_SETTLED,
                                     .team = attempt->cloud ? turn->job->spec.team : NULL,
                                     .hold = attempt->hold,
                                     .cost = attempt->cost});
    }
}

/* Returns whether none but `kept` is left open. */
static bool close_others(const struct turn *turn, const struct attempt *kept, enum outcome outcome,
                         const char *reason)
{
    bool alone = true;
    EACH(attempt, turn->job->attempts) {
        if (attempt == kept)
            continue;
        attempt_close(turn->scheduler, attempt, outcome, reason);
        alone &= !attempt_open(attempt);
    }
    return alone;
}

static void finish(const struct turn *turn, const struct report *report)
{
    struct report ending = {.reason = report->reason, .exit_code = report->exit_code};
    struct event event = {
        .type = EVENT_JOB_ENDED, .job_id = turn->job->id, .state = JOB_FAILED, .report = &ending};
    if (report->outcome == OUTCOME_CANCELLED)
        event.state = JOB_CANCELLED;
    else if (report->outcome == OUTCOME_EXITED && report->exit_code == 0)
        event.state = JOB_SUCCEEDED;
    if (close_others(turn, NULL, OUTCOME_WITHDRAWN, "the job has ended"))
        scheduler_post(turn->scheduler, &event);
}

/* A job runs once: whatever ends a run ends the job. So does a cancellation at its target. */
static const struct attempt *decisive_attempt(const struct job *job)
{
    const struct attempt *run = job_last_run(job);
    EACH(attempt, run ? NULL : job->attempts)
        if (!attempt_open(attempt) && attempt->report->outcome == OUTCOME_CANCELLED)
            return attempt;
    return run && !attempt_open(run) ? run : NULL;
}

static struct hint cancellation(const struct job *job)
{
    struct hint reason;
    deny(&reason, "cancelled by %s", job->cancelled_by);
    return reason;
}

static void watch_run(const struct turn *turn, struct attempt *run)
{
    struct scheduler *scheduler = turn->scheduler;
    struct hint reason;
    deny(&reason, "the job started on %s", run->target);
    close_others(turn, run, OUTCOME_WITHDRAWN, reason.text);
    if (turn->job->cancelled_by)
        attempt_close(scheduler, run, OUTCOME_CANCELLED, cancellation(turn->job).text);
    if (run->queued)
        return;
    /* After an outage, an agent that has been waiting with its results gets to call first. */
    int64_t patience_ms = scheduler->since_ms + RECONNECT_MS;
    if (run->stopping_ms && reached(turn, MAX(patience_ms, run->stopping_ms + STOP_GRACE_MS)))
        attempt_end(scheduler, run, run->report);
    else if (reached(turn, MAX(patience_ms, run->expires_ms)))
        attempt_end(scheduler, run,
                    &(struct report){.outcome = OUTCOME_UNDELIVERED,
                                     .reason = "its machine expired before the results came back",
                                     .exit_code = UNSET});
}

/* Policy is checked again until the moment the job starts. */
static void review_attempt(const struct turn *turn, struct attempt *attempt)
{
    struct scheduler *scheduler = turn->scheduler;
    struct subject subject = policy_subject(scheduler->policy, turn->job);
    const struct target *target = scheduler_pool(scheduler, attempt->target)->target;
    struct hint why;
    if (!policy_permits_target(scheduler->policy, scheduler->site, &subject, target, &why)) {
        attempt_close(scheduler, attempt, OUTCOME_WITHDRAWN, why.text);
    } else if (attempt->check_in_by_ms && reached(turn, attempt->check_in_by_ms)) {
        deny(&why, "no machine was ready within %s (check_in)",
             format_duration(attempt->check_in_by_ms - attempt->opened_ms).text);
        attempt_close(scheduler, attempt, OUTCOME_LOST, why.text);
    }
}

/* The claim is granted only once the job can no longer start anywhere else. */
static void hand_over(const struct turn *turn, struct attempt *ready)
{
    struct hint reason;
    deny(&reason, "%s was ready first", ready->target);
    if (close_others(turn, ready, OUTCOME_WITHDRAWN, reason.text))
        attempt_post(turn->scheduler, ready, &(struct event){.type = EVENT_ATTEMPT_STARTED});
}

static bool has_open(const struct job *job, bool cloud, bool queued)
{
    EACH(attempt, job->attempts)
        if (attempt_open(attempt) && attempt->cloud == cloud && attempt->queued == queued)
            return true;
    return false;
}

/* A job is in at most one queue, and has at most one private and one cloud machine coming. */
static bool of_use(const struct job *job, const struct choice *choice)
{
    const struct target *target = choice->pool->target;
    return choice->allowed && !has_open(job, false, false) &&
           !has_open(job, target->place.kind == KIND_CLOUD, target->capacity == CAPACITY_QUEUE);
}

static void try_kind(struct turn *turn, const struct plan *plan, const struct choice *best)
{
    if (best->room == ROOM_NOW && of_use(turn->job, best))
        attempt_begin(turn->scheduler, turn->job, plan, best);
    for (size_t i = 0; i < plan->count; i++) {
        const struct choice *choice = &plan->choices[i];
        if (choice->pool->target->place.kind != best->pool->target->place.kind ||
            choice->room == ROOM_NOW || !of_use(turn->job, choice))
            continue;
        pool_join_line(choice->pool, turn->job);
        turn->waiting |= choice->pool == turn->asking;
    }
}

/* A job that only the policy or the site stands in the way of waits: both can be reloaded. */
static void give_up_if_refused(const struct turn *turn)
{
    const struct report *last = NULL;
    struct hint reason;
    EACH(attempt, turn->job->attempts) {
        if (attempt_open(attempt))
            return;
        last = attempt->report;
        deny(&reason, "could not start on %s: %s", attempt->target, last->reason);
    }
    if (last && (last->outcome == OUTCOME_REFUSED || last->outcome == OUTCOME_LOST))
        finish(turn, &(struct report){.reason = reason.text, .exit_code = UNSET});
}

static void place(struct turn *turn)
{
    const struct plan *plan = scheduler_plan(turn->scheduler, turn->job);
    if (!plan->possible)
        give_up_if_refused(turn);
    if (plan->core)
        try_kind(turn, plan, plan->core);
    if (plan->burst && reached(turn, plan->burst_ms))
        try_kind(turn, plan, plan->burst);
}

static void seek_start(struct turn *turn)
{
    struct attempt *ready = NULL;
    EACH(attempt, turn->job->attempts) {
        if (attempt_open(attempt))
            review_attempt(turn, attempt);
        if (attempt_open(attempt) && attempt->checked_in_ms && (!ready || ready->cloud))
            ready = attempt;
    }
    if (ready)
        hand_over(turn, ready);
    else
        place(turn);
}

static void advance(struct turn *turn)
{
    struct job *job = turn->job;
    const struct attempt *decisive = decisive_attempt(job);
    if (decisive) {
        finish(turn, decisive->report);
    } else if (job_last_run(job)) {
        watch_run(turn, job_last_run(job));
    } else if (job->cancelled_by) {
        struct hint reason = cancellation(job);
        finish(turn, &(struct report){
                         .outcome = OUTCOME_CANCELLED, .reason = reason.text, .exit_code = UNSET});
    } else {
        seek_start(turn);
    }
}

bool job_decide(struct scheduler *scheduler, struct job *job, const struct pool *asking)
{
    struct turn turn = {scheduler, job, asking, false};
    if (!job->ended_ms)
        advance(&turn);
    settle_attempts(&turn);
    if (job_settled(job)) /* it may now be forgotten at any time */
        agenda_remove(&scheduler->agenda, job);
    return turn.waiting;
}
