#include "vm.h"

#include <inttypes.h>
#include <string.h>

#include "ticket.h"
#include "weir/agent.h"
#include "weir/http.h"

#define RECORD struct offer
static const struct field offer_fields[] = {
    FIELD("type", name, type_name, "the provider's name for it", .flags = REQUIRED),
    FIELD("gpus", gpus, type_gpus, "such as H100:8", .flags = REQUIRED),
    FIELD("price", price, type_money, "per machine-hour", .flags = REQUIRED | POSITIVE),
    FIELD("spot_price", spot_price, type_money,
          "the most to pay for it on spot; left out: never spot", .flags = OPTIONAL | POSITIVE),
    FIELD("cpus", cpus, type_count, "for types that weir does not know"),
    FIELD("memory", memory_bytes, type_size, "for types that weir does not know"),
    FIELD("gpu_memory", gpu_memory_bytes, type_size, "for GPUs that weir does not know"),
    {0},
};
static const struct type type_offer = RECORD_TYPE(RECORD, offer_fields);
static const struct type type_offers = LIST_TYPE(RECORD, type_offer);
#undef RECORD

#define RECORD struct vm_target
static const struct field vm_fields[] = {
    FIELD("region", region, type_name, "gives kind, country and jurisdictions", .flags = REQUIRED),
    FIELD("image", image, type_line, "an Ubuntu image with GPU drivers", .flags = REQUIRED),
    FIELD("machines", target.offers, type_offers, "the types to rent, with their prices",
          .flags = REQUIRED | NOT_EMPTY),
    FIELD("disk", disk_bytes, type_size, "the root disk, which holds the job's files", "200GiB",
          POSITIVE),
    FIELD("proxy", proxy, type_url, "through which machines reach the broker and the internet"),
    FIELD("reuse", target.reuse_ms, type_duration,
          "how much longer a machine may live to serve its user's other jobs; 0: one job each",
          "1h"),
    FIELD("metadata_endpoint", metadata_endpoint, type_url,
          "where machines ask about a spot warning"),
    FIELD("endpoint", endpoint, type_url, "instead of the provider's own URL"),
    {0},
};
const struct type type_vm_target = RECORD_TYPE(RECORD, vm_fields, .base = &type_target);

static int locate(struct vm_target *vm, const struct provider *provider, struct arena *arena,
                  struct error *err)
{
    struct place *place = &vm->target.place;
    const char *key = arena_format(arena, " %s=", vm->region);
    const char *row = strcasestr(provider->regions, key);
    if (row) /* in the provider's own spelling */
        vm->region = arena_format(arena, "%.*s", (int)strlen(vm->region), row + 1);
    if (!row && !place->country) {
        fail(err,
             "region: weir does not know where %s's \"%s\" is; check the name, or give the "
             "target's country",
             provider->name, vm->region);
        return fail_field(err, "region");
    }
    if (!place->country)
        place->country = arena_format(arena, "%.2s", row + strlen(key));
    if (!place->kind)
        place->kind = KIND_CLOUD;
    if (countries_empty(&place->jurisdictions))
        return countries_add(&place->jurisdictions, provider->home, err);
    return 0;
}

static void complete_offer(struct offer *offer, const struct machine_shape *shape)
{
    while (shape->type && strcmp(shape->type, offer->name) != 0)
        shape++;
    if (!offer->cpus)
        offer->cpus = shape->cpus;
    if (!offer->memory_bytes)
        offer->memory_bytes = shape->memory_gib * 1024 * MIB;
}

int vm_describe(struct vm_target *vm, const struct provider *provider, const struct site *site,
                struct arena *arena, struct error *err)
{
    struct target *target = &vm->target;
    if (locate(vm, provider, arena, err) < 0)
        return -1;
    if (target->price != UNSET) {
        fail(err, "price: whole machines are rented here, so give each of machines its price");
        return fail_field(err, "price");
    }
    EACH(offer, target->offers)
        complete_offer(offer, provider->shapes);
    target->address = arena_format(arena, "%s %s%s%s", provider->name, vm->region,
                                   vm->endpoint ? " at " : "", text_or(vm->endpoint, ""));
    if (!vm->metadata_endpoint) /* a provider on this host has no link-local service */
        vm->metadata_endpoint =
            url_is_loopback(vm->endpoint) ? vm->endpoint : provider->metadata_endpoint;
    target->capacity = CAPACITY_MACHINES;
    target->identity = IDENTITY_OWN_MACHINE;
    target->listing_ms = 5 * MINUTE_MS;
    default_to(&target->start_delay_ms, 3 * MINUTE_MS);
    default_to(&target->check_in_ms, 12 * MINUTE_MS + target->start_delay_ms);
    default_to(&target->grace_ms, 30 * MINUTE_MS);
    /* Only a provider on this very host has machines that can reach our loopback. */
    if (!url_is_loopback(vm->endpoint) && (!site->agents.url || url_is_loopback(site->agents.url)))
        target->unusable = "its machines could not report back; set agents: {listen, url} in the "
                           "site file to an address that they can reach";
    return 0;
}

/*
 * The power-off is set first, so that the machine expires even if nothing else works. The lock
 * keeps a second run of the script from powering off under the first.
 */
static const char boot_script[] =
    "machine=$(cat /var/lib/cloud/data/instance-id 2>/dev/null)\n"
    "exec 9>\"/var/tmp/$tag.$machine.lock\" && flock -n 9 || exit 0\n"
    "shutdown -h \"+$lifetime_min\"\n"
    "trap 'rm -rf \"$folder\"; shutdown -h now' EXIT\n"
    "folder=$(mktemp -d /var/tmp/weir-agent.XXXXXX) || exit\n"
    "until curl -fsS -m 120 -k --pinnedpubkey \"$pin\" -x \"$proxy\" --noproxy '' \\\n"
    "    -H \"Authorization: Bearer $token\" -o \"$folder/weir-agent\" \"$program\"; do\n"
    "    [ \"$SECONDS\" -lt \"$check_in_s\" ] || exit\n"
    "    sleep 2\n"
    "done\n"
    "chmod +x \"$folder/weir-agent\"\n"
    "env -i PATH=\"$PATH:/usr/local/cuda/bin\" \\\n"
    "    ${proxy:+\"http_proxy=$proxy\" \"https_proxy=$proxy\"} \\\n"
    "    \"$folder/weir-agent\" \"$machine\" <<<\"$ticket\" &\n"
    "agent=$!\n"
    "[ -z \"$spot_check\" ] ||\n"
    "    { until eval \"$spot_check\" >/dev/null; do sleep 2; done && kill -USR1 \"$agent\"; } &\n"
    "wait \"$agent\"\n";

char *vm_boot_script(struct call *call, const struct launch *launch,
                     const struct provider *provider)
{
    struct arena *arena = &call->arena;
    const struct vm_target *vm = (struct vm_target *)call->target;
    const struct attempt *attempt = &launch->attempt;
    const char *url = arena_format(arena, "%s/agent/%s", call->host->agent_url, launch->name);
    const char *const variables[][2] = {
        {"tag", call_tag(call, launch->name)},
        {"lifetime_min",
         arena_format(arena, "%" PRId64,
                      divide_up(attempt->expires_ms - attempt->opened_ms, MINUTE_MS))},
        {"check_in_s",
         arena_format(arena, "%" PRId64,
                      divide_up(attempt->check_in_by_ms - attempt->opened_ms, SECOND_MS))},
        {"program", arena_format(arena, "%s/" AGENT_PROGRAM, url)},
        {"pin", call->host->agent_pin},
        {"proxy", text_or(vm->proxy, "")},
        {"metadata", vm->metadata_endpoint},
        {"spot_check", attempt->spot ? provider->spot_check : ""},
        {"token", launch->token},
        {"ticket", ticket_write(call, launch, &(struct ticket){.url = url, .proxy = vm->proxy})},
    };
    const char *script = "#!/bin/bash\n";
    for (size_t i = 0; i < COUNT(variables); i++)
        script = arena_format(arena, "%s%s=%s\n", script, variables[i][0],
                              text_shell_quote(arena, variables[i][1]));
    return arena_format(arena, "%s%s", script, boot_script);
}
