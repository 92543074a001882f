/* Marginal cost: what the whole job adds to the bill. */
#include <sys/param.h>

#include "deciding.h"

/* Far above any real amount, and far enough below INT64_MAX for sums. */
#define MOST_MONEY 1e16

static int64_t scale(int64_t price, int64_t quantity, int64_t unit)
{
    return (int64_t)MIN((double)price * (double)quantity / (double)unit + 0.5, MOST_MONEY);
}

int64_t billing_cost(const struct billing *billing, int64_t elapsed_ms)
{
    int64_t step_ms = MAX(1, billing->step_ms);
    int64_t billed_ms = divide_up(MAX(elapsed_ms, billing->minimum_ms), step_ms) * step_ms;
    return scale(billing->price, billed_ms, HOUR_MS);
}

int64_t egress_cost(int64_t price_per_gb, int64_t bytes)
{
    return scale(price_per_gb, MAX(0, bytes), GB);
}

/* A cloud bills a machine from birth to death. The core costs only while the job runs. */
int64_t machine_cost(const struct machine *machine, int64_t now_ms)
{
    const struct attempt *attempt = machine->attempt;
    if (!attempt || !attempt->cloud)
        return 0;
    return billing_cost(&attempt->billing, now_ms - machine->born_ms);
}

int64_t attempt_cost(const struct attempt *attempt, int64_t now_ms)
{
    int64_t cost = attempt->cost;
    EACH(machine, attempt->machines)
        cost += machine_cost(machine, now_ms);
    if (!attempt->cloud && attempt->started_ms && attempt_open(attempt))
        cost += billing_cost(&attempt->billing, now_ms - attempt->started_ms);
    return cost;
}

int64_t target_lifetime_ms(const struct target *target, const struct job *job)
{
    return target->check_in_ms + job->spec.time_ms + target->grace_ms;
}

static int64_t inputs_cost(const struct scheduler *scheduler, const struct job *job,
                           const struct target *target)
{
    int64_t cost = 0;
    EACH(input, job->spec.inputs) {
        const struct dataset *dataset = item_find(scheduler->policy->datasets, input->name);
        const struct entry *copy = dataset_copy_for(dataset, target);
        const struct target *source = copy ? item_find(scheduler->site->targets, copy->name) : NULL;
        if (source && source != target)
            cost += egress_cost(source->egress_price, dataset->bytes);
    }
    return cost;
}

void choice_set_cost(struct choice *choice, const struct scheduler *scheduler,
                     const struct job *job)
{
    const struct target *target = choice->pool->target;
    const struct job_spec *spec = &job->spec;
    bool cloud = target->place.kind == KIND_CLOUD;
    bool whole = target->capacity == CAPACITY_MACHINES;
    choice->billing = (struct billing){
        .price = scale(whole ? choice->offer->price : target->price,
                       spec->nodes * (whole ? 1 : choice->gpus->count), 1),
        .step_ms = target->billing_step_ms,
        .minimum_ms = target->billing_minimum_ms,
    };
    int64_t inputs = inputs_cost(scheduler, job, target);
    int64_t boot_ms = cloud ? target->start_delay_ms : 0;
    choice->cost = billing_cost(&choice->billing, boot_ms + spec->time_ms) + inputs +
                   egress_cost(target->egress_price, spec->output_bytes);
    choice->hold = 0;
    if (cloud)
        choice->hold = billing_cost(&choice->billing, target_lifetime_ms(target, job)) + inputs +
                       egress_cost(target->egress_price, job_max_output(job, scheduler->site));
}
