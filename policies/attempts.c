/* The steps of an attempt, each an event. */
#include <sys/param.h>

#include "deciding.h"

static struct verdict *list_verdicts(struct arena *arena, const struct plan *plan)
{
    struct verdict *verdicts = arena_alloc(arena, plan->count * sizeof *verdicts);
    for (size_t i = 0; i < plan->count; i++) {
        const struct choice *choice = &plan->choices[i];
        verdicts[i] = (struct verdict){
            .next = i + 1 < plan->count ? &verdicts[i + 1] : NULL,
            .name = choice->pool->target->place.name,
            .allowed = choice->allowed,
            .reason = choice->reason.text,
            .cost = choice->allowed ? choice->cost : 0,
        };
    }
    return verdicts;
}

static struct attempt draft_attempt(const struct scheduler *scheduler, const struct job *job,
                                    const struct choice *choice)
{
    const struct target *target = choice->pool->target;
    bool queued = target->capacity == CAPACITY_QUEUE;
    bool typed = !queued || choice->gpus->name || job->spec.gpu_memory_bytes > 0;
    return (struct attempt){
        .number = (int64_t)item_count(job->attempts) + 1,
        .target = target->place.name,
        .address = target->address,
        .cloud = target->place.kind == KIND_CLOUD,
        .queued = queued,
        .offer = choice->offer->name,
        .gpu_type = typed ? choice->offer->gpus.name : NULL,
        .gpus = choice->gpus->count,
        .account = choice->account,
        .billing = choice->billing,
        .egress_price = target->egress_price,
        .hold = choice->hold,
        .opened_ms = scheduler->now_ms,
        .check_in_by_ms = queued ? 0 : scheduler->now_ms + target->check_in_ms,
        .expires_ms = queued ? 0 : scheduler->now_ms + target_lifetime_ms(target, job),
        .policy = scheduler->policy->hash,
    };
}

void attempt_begin(struct scheduler *scheduler, struct job *job, const struct plan *plan,
                   const struct choice *choice)
{
    AUTO_ARENA struct arena arena = {0};
    struct attempt draft = draft_attempt(scheduler, job, choice);
    draft.verdicts = list_verdicts(&arena, plan);
    if (choice->pool->target->capacity == CAPACITY_SLOTS)
        draft.slots = pool_pick_slots(choice->pool, &arena, draft.gpus, job->spec.nodes);
    scheduler_post(scheduler, &(struct event){.type = EVENT_ATTEMPT_OPENED,
                                              .job_id = job->id,
                                              .attempt_number = draft.number,
                                              .attempt = &draft,
                                              .team = draft.cloud ? job->spec.team : NULL,
                                              .hold = draft.hold});
    job_attempt(job, draft.number)->launch = LAUNCH_DUE;
}

void attempt_post(struct scheduler *scheduler, const struct attempt *attempt, struct event *event)
{
    event->job_id = attempt->job->id;
    event->attempt_number = attempt->number;
    scheduler_post(scheduler, event);
}

void attempt_end(struct scheduler *scheduler, struct attempt *attempt, const struct report *report)
{
    struct report copy = *report;
    struct event event = {.type = EVENT_ATTEMPT_ENDED, .report = &copy};
    event.cost = egress_cost(attempt->egress_price, report->results_bytes);
    if (!attempt->cloud && attempt->started_ms) {
        int64_t watched_ms =
            MIN(scheduler->now_ms - attempt->started_ms, attempt->job->spec.time_ms);
        event.cost += billing_cost(&attempt->billing, report->ran_ms ? report->ran_ms : watched_ms);
    }
    attempt_post(scheduler, attempt, &event);
}

/* One that needs our grant and has none cannot run. Any other must first be seen to stop. */
void attempt_close(struct scheduler *scheduler, struct attempt *attempt, enum outcome outcome,
                   const char *reason)
{
    struct report report = {.outcome = outcome, .reason = reason, .exit_code = UNSET};
    if (!attempt_open(attempt))
        return;
    if (!attempt->queued && !attempt->started_ms)
        attempt_end(scheduler, attempt, &report);
    else if (!attempt->stopping_ms)
        attempt_post(scheduler, attempt,
                     &(struct event){.type = EVENT_ATTEMPT_STOPPING, .report = &report});
}

bool attempt_wants_launch(const struct attempt *attempt)
{
    return attempt->launch == LAUNCH_DUE && attempt_open(attempt) && !attempt->stopping_ms &&
           !attempt->first_machine && !attempt->checked_in_ms;
}

bool attempt_wants_withdrawal(const struct attempt *attempt)
{
    return attempt->queued && attempt_open(attempt) && attempt->stopping_ms &&
           !attempt->started_ms && attempt->launch != LAUNCH_CALLING;
}

bool machine_wants_stop(const struct machine *machine)
{
    const struct attempt *attempt = machine->attempt;
    if (!attempt || !attempt_open(attempt) || machine->halted)
        return true;
    if (attempt->machine_known && !text_equal(attempt->machine, machine->name))
        return true; /* a double */
    /* An agent in a queue hears of a stop only through its scheduler. */
    return attempt->queued && attempt->started_ms && attempt->stopping_ms;
}
