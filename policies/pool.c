/* What a target has free, and who is in line for it. */
#include <inttypes.h>
#include <utlist.h>

#include "deciding.h"

/* Enough to keep a target busy, and few enough that a stock-out costs few wasted calls. */
enum { MOST_UNPLACED = 8 };

struct pool *pool_new(void)
{
    return xalloc(sizeof(struct pool));
}

static void clear_line(struct pool *pool)
{
    while (pool->line)
        pool_leave_line(pool, pool->line, NULL);
    pool->reserved_for = 0;
}

void pool_configure(struct pool *pool, struct state *state, struct target *target, size_t index)
{
    pool->target = target;
    pool->holding = state_holding(state, target->place.name);
    pool->index = index;
    if (target->capacity != CAPACITY_QUEUE)
        pool->offers = target->offers;
    free(pool->used);
    pool->used = NULL;
    if (target->capacity == CAPACITY_SLOTS)
        pool->used = xalloc((size_t)pool->offers->count * sizeof *pool->used);
    pool->used_version = UNSET;
    clear_line(pool);
}

/* Changes with what the nodes are, and not with how busy they are. */
static uint64_t fingerprint(const struct pool *pool)
{
    uint64_t sum = (uint64_t)pool->max_time_ms;
    EACH(offer, pool->offers) {
        unsigned type = 0;
        if (offer->gpus.name)
            HASH_VALUE(offer->gpus.name, strlen(offer->gpus.name), type);
        sum += (uint64_t)offer->count *
               (type + (uint64_t)(offer->gpus.count * 1009 + offer->cpus + offer->memory_bytes));
    }
    return sum;
}

bool pool_take_inventory(struct pool *pool, const struct survey *survey)
{
    if (pool->target->capacity != CAPACITY_QUEUE)
        return false;
    uint64_t before = fingerprint(pool);
    struct offer **tail = &pool->offers;
    arena_free(&pool->inventory);
    *tail = NULL;
    pool->max_time_ms = survey->max_time_ms;
    EACH(offer, survey->offers) {
        struct offer *copy = *tail = arena_alloc(&pool->inventory, sizeof *copy);
        *copy = *offer;
        copy->name = NULL;
        copy->gpus.name = arena_copy(&pool->inventory, offer->gpus.name);
        copy->next = NULL;
        tail = &copy->next;
    }
    return fingerprint(pool) != before;
}

void pool_free(struct pool *pool)
{
    clear_line(pool);
    arena_free(&pool->inventory);
    free(pool->used);
    free(pool);
}

static void count_used(struct pool *pool)
{
    if (pool->used_version == pool->holding->version)
        return;
    pool->used_version = pool->holding->version;
    memset(pool->used, 0, (size_t)pool->offers->count * sizeof *pool->used);
    EACH_HELD(attempt, pool->holding)
        EACH(slot, attempt_open(attempt) ? attempt->slots : NULL)
            if (slot->node < pool->offers->count) /* a reload may have taken the node away */
                pool->used[slot->node] |= (uint32_t)slot->mask;
}

static uint64_t free_mask(const struct pool *pool, int64_t node)
{
    return ((UINT64_C(1) << pool->offers->gpus.count) - 1) & ~(uint64_t)pool->used[node];
}

static int64_t free_gpus(const struct pool *pool, int64_t node)
{
    return __builtin_popcountll(free_mask(pool, node));
}

bool pool_has_slots(struct pool *pool, int64_t gpus, int64_t nodes)
{
    count_used(pool);
    for (int64_t node = 0; node < pool->offers->count && nodes > 0; node++)
        nodes -= free_gpus(pool, node) >= gpus;
    return nodes == 0;
}

static int64_t lowest_bits(uint64_t mask, int64_t count)
{
    uint64_t rest = mask;
    while (count-- > 0)
        rest &= rest - 1;
    return (int64_t)(mask ^ rest);
}

/* The tightest nodes first, which keeps whole ones free for large jobs. */
struct slot *pool_pick_slots(struct pool *pool, struct arena *arena, int64_t gpus, int64_t nodes)
{
    struct slot *slots = NULL;
    struct slot **tail = &slots;
    count_used(pool);
    for (int64_t spare = gpus; spare <= pool->offers->gpus.count; spare++) {
        for (int64_t node = 0; node < pool->offers->count && nodes > 0; node++) {
            if (free_gpus(pool, node) != spare)
                continue;
            *tail = arena_alloc(arena, sizeof **tail);
            (*tail)->node = node;
            (*tail)->mask = lowest_bits(free_mask(pool, node), gpus);
            tail = &(*tail)->next;
            nodes--;
        }
    }
    return slots;
}

enum room pool_room(const struct pool *pool, struct hint *why)
{
    int64_t max_jobs = pool->target->max_jobs;
    if (*pool->trouble.text) { /* what cannot be watched must not be launched */
        deny(why, "unreachable: %s", pool->trouble.text);
        return ROOM_NONE;
    }
    if (max_jobs && pool->holding->open >= max_jobs) {
        deny(why, "it has its max_jobs of %" PRId64, max_jobs);
        return ROOM_NONE;
    }
    return pool->surveyed && pool->holding->unplaced < MOST_UNPLACED ? ROOM_NOW : ROOM_SOON;
}

void pool_join_line(struct pool *pool, struct job *job)
{
    uint64_t *word = &job->waits_on[pool->index / 64];
    uint64_t bit = UINT64_C(1) << pool->index % 64;
    if (*word & bit)
        return;
    struct waiter *waiter = xalloc(sizeof *waiter);
    waiter->job_id = job->id;
    DL_APPEND(pool->line, waiter);
    *word |= bit;
}

void pool_leave_line(struct pool *pool, struct waiter *waiter, struct job *job)
{
    if (job)
        job->waits_on[pool->index / 64] &= ~(UINT64_C(1) << pool->index % 64);
    DL_DELETE(pool->line, waiter);
    free(waiter);
}
