/* A binary heap of jobs by some time. Ties go to the older job. */
#include <sys/param.h>

#include "deciding.h"

static bool before(const struct booking *a, const struct booking *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->job->id < b->job->id;
}

static void put(struct heap *heap, size_t place, struct booking *booking)
{
    heap->items[place] = booking;
    booking->place = place;
}

/* Places count from 1, so the parent of a place is its half. */
static void sift(struct heap *heap, size_t place, struct booking *booking)
{
    struct booking **items = heap->items;
    for (; place > 1 && before(booking, items[place / 2]); place /= 2)
        put(heap, place, items[place / 2]);
    for (size_t child; (child = 2 * place) <= heap->count; place = child) {
        child += child < heap->count && before(items[child + 1], items[child]);
        if (!before(items[child], booking))
            break;
        put(heap, place, items[child]);
    }
    put(heap, place, booking);
}

void heap_set(struct heap *heap, struct booking *booking, struct job *job, int64_t at_ms)
{
    if (heap->count + 1 >= heap->room) {
        heap->room = MAX(8, 2 * heap->room);
        heap->items = must(reallocarray(heap->items, heap->room, sizeof(struct booking *)));
    }
    booking->job = job;
    booking->at_ms = at_ms;
    sift(heap, booking->place ? booking->place : ++heap->count, booking);
}

void heap_remove(struct heap *heap, struct booking *booking)
{
    if (!booking->place)
        return;
    struct booking *last = heap->items[heap->count--];
    if (last != booking)
        sift(heap, booking->place, last);
    booking->place = 0;
}

int64_t heap_first_ms(const struct heap *heap)
{
    return heap->count ? heap->items[1]->at_ms : NEVER;
}

struct job *heap_first(const struct heap *heap)
{
    return heap->count ? heap->items[1]->job : NULL;
}

static size_t list_from(const struct heap *heap, size_t place, int64_t until_ms, struct job **jobs,
                        size_t room)
{
    if (room == 0 || place > heap->count || heap->items[place]->at_ms > until_ms)
        return 0;
    size_t count = 1;
    *jobs = heap->items[place]->job;
    for (size_t child = 2 * place; child <= 2 * place + 1; child++)
        count += list_from(heap, child, until_ms, jobs + count, room - count);
    return count;
}

size_t heap_list(const struct heap *heap, int64_t until_ms, struct job **jobs, size_t room)
{
    return list_from(heap, 1, until_ms, jobs, room);
}
