#include "weir/adapter.h"

const struct adapter *const adapters[] = {&adapter_slurm, &adapter_aws, &adapter_local, NULL};

char *call_tag(struct call *call, const char *attempt_name)
{
    return arena_format(&call->arena, "weir-%s-%s.%s", call->host->installation,
                        call_target_tag(call), attempt_name);
}

char *call_target_tag(struct call *call)
{
    return text_lower(arena_copy(&call->arena, call->target->place.name));
}

struct sighting *survey_sight(struct call *call, struct survey *survey, const char *machine_id,
                              const char *attempt_name)
{
    struct sighting *sighting = arena_alloc(&call->arena, sizeof *sighting);
    if (!attempt_name_parse(attempt_name, &sighting->job_id, &sighting->attempt_number))
        return NULL;
    sighting->name = arena_copy(&call->arena, machine_id);
    sighting->next = survey->sightings;
    return survey->sightings = sighting;
}

void default_to(int64_t *setting, int64_t value)
{
    if (*setting == UNSET)
        *setting = value;
}
