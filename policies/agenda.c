/* A binary heap of jobs by the time each needs a decision. Ties go to the older job. */
#include <sys/param.h>

#include "deciding.h"

static bool before(const struct job *a, const struct job *b)
{
    return a->wake_ms != b->wake_ms ? a->wake_ms < b->wake_ms : a->id < b->id;
}

static void put(struct agenda *agenda, size_t place, struct job *job)
{
    agenda->jobs[place] = job;
    job->agenda_place = place;
}

/* Places count from 1, so the parent of a place is its half. */
static void sift(struct agenda *agenda, size_t place, struct job *job)
{
    struct job **jobs = agenda->jobs;
    for (; place > 1 && before(job, jobs[place / 2]); place /= 2)
        put(agenda, place, jobs[place / 2]);
    for (size_t child; (child = 2 * place) <= agenda->count; place = child) {
        child += child < agenda->count && before(jobs[child + 1], jobs[child]);
        if (!before(jobs[child], job))
            break;
        put(agenda, place, jobs[child]);
    }
    put(agenda, place, job);
}

void agenda_wake(struct agenda *agenda, struct job *job, int64_t wake_ms)
{
    if (wake_ms == NEVER || (job->agenda_place && job->wake_ms <= wake_ms))
        return;
    if (agenda->count + 1 >= agenda->room) {
        agenda->room = MAX(64, 2 * agenda->room);
        agenda->jobs = must(reallocarray(agenda->jobs, agenda->room, sizeof(struct job *)));
    }
    job->wake_ms = wake_ms;
    sift(agenda, job->agenda_place ? job->agenda_place : ++agenda->count, job);
}

void agenda_remove(struct agenda *agenda, struct job *job)
{
    if (!job->agenda_place)
        return;
    struct job *last = agenda->jobs[agenda->count--];
    if (last != job)
        sift(agenda, job->agenda_place, last);
    job->agenda_place = 0;
}

int64_t agenda_next_ms(const struct agenda *agenda)
{
    return agenda->count ? agenda->jobs[1]->wake_ms : NEVER;
}

struct job *agenda_take(struct agenda *agenda, int64_t now_ms)
{
    struct job *job = agenda_next_ms(agenda) <= now_ms ? agenda->jobs[1] : NULL;
    if (job)
        agenda_remove(agenda, job);
    return job;
}
