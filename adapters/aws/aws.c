/* EC2. A machine is an instance. */
#include "aws.h"

#include <inttypes.h>
#include <string.h>

#include "weir/digest.h"

enum { MOST_FILTER_VALUES = 200 };

static const struct machine_shape shapes[] = {
    {"p4d.24xlarge", 96, 1152},
    {"p4de.24xlarge", 96, 1152},
    {"p5.4xlarge", 16, 256},
    {"p5.48xlarge", 192, 2048},
    {"p5e.48xlarge", 192, 2048},
    {"p5en.48xlarge", 192, 2048},
    {0},
};

/* A prefix says nothing: eu-west-2 is in the UK and eu-central-2 in Switzerland. */
static const struct provider provider = {
    .name = "aws",
    .home = "US",
    .metadata_endpoint = METADATA_HOST,
    .spot_check = "ask() { curl -fs -m 2 --noproxy '*' \"$metadata/latest/$1\" \"${@:2}\"; }\n"
                  "key=$(ask api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60') &&\n"
                  "ask meta-data/spot/instance-action -H \"X-aws-ec2-metadata-token: $key\"",
    .shapes = shapes,
    .regions = " "
               "af-south-1=ZA ap-east-1=HK ap-east-2=TW ap-northeast-1=JP ap-northeast-2=KR "
               "ap-northeast-3=JP ap-south-1=IN ap-south-2=IN ap-southeast-1=SG ap-southeast-2=AU "
               "ap-southeast-3=ID ap-southeast-4=AU ap-southeast-5=MY ap-southeast-6=NZ "
               "ap-southeast-7=TH ca-central-1=CA ca-west-1=CA eu-central-1=DE eu-central-2=CH "
               "eu-north-1=SE eu-south-1=IT eu-south-2=ES eu-west-1=IE eu-west-2=GB eu-west-3=FR "
               "il-central-1=IL me-central-1=AE me-south-1=BH mx-central-1=MX sa-east-1=BR "
               "us-east-1=US us-east-2=US us-west-1=US us-west-2=US ",
};

/* By prefix of the error code. The HTTP status misleads: no capacity is a 500. */
static const struct {
    const char *code;
    enum launch_answer answer;
} launch_errors[] = {
    {"Insufficient", LAUNCH_UNAVAILABLE},
    {"UnfulfillableCapacity", LAUNCH_UNAVAILABLE},
    {"ReservationCapacityExceeded", LAUNCH_UNAVAILABLE},
    {"Unsupported", LAUNCH_UNAVAILABLE},
    {"VcpuLimitExceeded", LAUNCH_UNAVAILABLE},
    {"InstanceLimitExceeded", LAUNCH_UNAVAILABLE},
    {"RequestLimitExceeded", LAUNCH_UNSURE},
    {"IdempotentParameterMismatch", LAUNCH_UNSURE},
    {"InvalidClientTokenId", LAUNCH_UNAVAILABLE},
    {"InvalidSubnet", LAUNCH_UNAVAILABLE}, /* the next attempt takes the next one */
    {"Invalid", LAUNCH_REFUSED},
    {"MissingParameter", LAUNCH_REFUSED},
};

#define RECORD struct aws
static const struct field aws_fields[] = {
    FIELD("subnet", subnets, type_words, "one id, or several that a job's attempts take in turn"),
    FIELD("security_groups", security_groups, type_words, "ids; no inbound rule is needed"),
    FIELD("root_device", root_device, type_line, "the image's name for its root disk", "/dev/sda1"),
    FIELD("key_name", key_name, type_line, "an SSH key pair, for debugging"),
    FIELD("profile", profile, type_name, "the AWS profile to use instead of the usual search"),
    FIELD("role_arn", role_arn, type_line, "a role to assume with the credentials found"),
    FIELD("sts_endpoint", sts_endpoint, type_url, "left out: endpoint if given, else AWS's own"),
    {0},
};
static const struct type type_aws = RECORD_TYPE(RECORD, aws_fields, .base = &type_vm_target);

static int describe(struct target *target, const struct site *site, struct arena *arena,
                    struct error *err)
{
    struct aws *aws = (struct aws *)target;
    target->route =
        arena_format(arena, "%s %s", text_or(aws->profile, ""), text_or(aws->role_arn, ""));
    target->billing_step_ms = SECOND_MS;
    target->billing_minimum_ms = MINUTE_MS;
    target->settle_ms = 2 * SECOND_MS; /* the client token makes asking again safe */
    const struct entry *rate = item_find(site->currency.rates, "USD");
    int64_t usd_rate = strcasecmp(site->currency.code, "USD") == 0 ? MICRO
                       : rate                                      ? rate->number
                                                                   : 0;
    aws->usd_rate = usd_rate;
    default_to(&target->egress_price, 9 * usd_rate / 100);
    EACH(offer, usd_rate ? NULL : target->offers)
        if (offer->spot_price > 0)
            return fail(err,
                        "spot_price is bid in dollars; add rates: {USD: ...} to the site file");
    return vm_describe((struct vm_target *)target, &provider, site, arena, err);
}

static int ec2_send(struct call *call, struct query *query)
{
    struct aws_keys keys;
    return aws_credentials(call, &keys) < 0 ? -1 : query_send(call, query, &keys);
}

static void add_tags(struct call *call, struct query *query, const struct launch *launch)
{
    static const char *const resources[] = {"instance", "volume", "network-interface"};
    const char *const tags[][2] = {
        {"Name", call_tag(call, launch->name)},
        {TAG_INSTALLATION, call->host->installation},
        {TAG_TARGET, call_target_tag(call)},
        {TAG_ATTEMPT, launch->name},
        {TAG_EXPIRES,
         arena_format(&call->arena, "%" PRId64, divide_up(launch->attempt.expires_ms, SECOND_MS))},
    };
    for (size_t r = 0; r < COUNT(resources); r++) {
        query_add(query, resources[r], "TagSpecification.%zu.ResourceType", r + 1);
        for (size_t t = 0; t < COUNT(tags); t++) {
            query_add(query, tags[t][0], "TagSpecification.%zu.Tag.%zu.Key", r + 1, t + 1);
            query_add(query, tags[t][1], "TagSpecification.%zu.Tag.%zu.Value", r + 1, t + 1);
        }
    }
}

/* A repeat keeps its subnet: in another zone the client token would not count. */
static void add_network(struct query *query, const struct aws *aws, const struct attempt *attempt)
{
    const struct word *subnet = aws->subnets;
    int position = 0;
    for (int64_t turn = 1; subnet && turn < attempt->number; turn++)
        subnet = subnet->next ? subnet->next : aws->subnets;
    query_add(query, subnet ? subnet->name : NULL, "SubnetId");
    EACH(group, aws->security_groups)
        query_add(query, group->name, "SecurityGroupId.%d", ++position);
}

static void add_machine(struct call *call, struct query *query, const struct launch *launch)
{
    const struct aws *aws = (struct aws *)call->target;
    struct arena *arena = &call->arena;
    const char *script = vm_boot_script(call, launch, &provider);
    const char *const parameters[][2] = {
        {"ClientToken", arena_format(arena, "weir-%s-%s", call->host->installation, launch->name)},
        {"ImageId", aws->vm.image},
        {"InstanceType", launch->attempt.offer},
        {"MinCount", "1"},
        {"MaxCount", "1"},
        {"KeyName", aws->key_name},
        {"UserData", base64_text(arena, script, strlen(script))},
        {"InstanceInitiatedShutdownBehavior", "terminate"},
        {"MetadataOptions.HttpTokens", "required"},
        {"BlockDeviceMapping.1.DeviceName", aws->root_device},
        {"BlockDeviceMapping.1.Ebs.VolumeSize",
         arena_format(arena, "%" PRId64, divide_up(aws->vm.disk_bytes, 1024 * MIB))},
        {"BlockDeviceMapping.1.Ebs.VolumeType", "gp3"},
        {"BlockDeviceMapping.1.Ebs.Encrypted", "true"},
        {"BlockDeviceMapping.1.Ebs.DeleteOnTermination", "true"},
    };
    for (size_t i = 0; i < COUNT(parameters); i++)
        query_add(query, parameters[i][1], "%s", parameters[i][0]);
}

/* One-time, since a persistent request would launch again. The price is what the budget holds. */
static void add_spot(struct call *call, struct query *query, const struct attempt *attempt)
{
    int64_t price = attempt->billing.price;
    query_add(query, "spot", "InstanceMarketOptions.MarketType");
    query_add(query, "one-time", "InstanceMarketOptions.SpotOptions.SpotInstanceType");
    query_add(query, "terminate", "InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior");
    query_add(query,
              arena_format(&call->arena, "%.4f",
                           (double)price / (double)((struct aws *)call->target)->usd_rate),
              "InstanceMarketOptions.SpotOptions.MaxPrice");
}

static enum launch_answer classify_failure(const struct query *query)
{
    for (size_t i = 0; i < COUNT(launch_errors); i++)
        if (text_starts(query->code, launch_errors[i].code))
            return launch_errors[i].answer;
    /* Any other refusal, of our credentials say, is the site's to mend and not the job's fault. */
    return !query->sent || (query->code && query->status / 100 == 4) ? LAUNCH_UNAVAILABLE
                                                                     : LAUNCH_UNSURE;
}

static enum launch_answer run_instance(struct call *call, const struct launch *launch,
                                       const char **machine_id)
{
    AUTO_QUERY struct query query;
    query_begin(&query, "ec2", "RunInstances");
    add_machine(call, &query, launch);
    add_network(&query, (struct aws *)call->target, &launch->attempt);
    add_tags(call, &query, launch);
    if (launch->attempt.spot)
        add_spot(call, &query, &launch->attempt);
    if (ec2_send(call, &query) < 0)
        return classify_failure(&query);
    json_t *instance = json_array_get(xml_at(query.reply, "instancesSet/item"), 0);
    if ((*machine_id = arena_copy(&call->arena, xml_text(instance, "instanceId"))))
        return LAUNCH_MADE;
    fail(&call->err, "RunInstances named no instance");
    return LAUNCH_UNSURE;
}

static const char *tag_of(json_t *instance, const char *key)
{
    json_t *tags = xml_at(instance, "tagSet/item");
    json_t *tag;
    size_t i;
    json_array_foreach(tags, i, tag)
        if (text_equal(xml_text(tag, "key"), key))
            return xml_text(tag, "value");
    return NULL;
}

static void sight_instance(struct call *call, struct survey *survey, json_t *instance)
{
    const char *id = xml_text(instance, "instanceId");
    const char *state = text_or(xml_text(instance, "instanceState/name"), "unknown");
    const char *cause = xml_text(instance, "stateReason/code");
    if (!id)
        return;
    struct sighting *sighting = survey_sight(call, survey, id, tag_of(instance, TAG_ATTEMPT));
    if (!sighting) /* it is ours all the same, and belongs to no attempt */
        sighting = survey_sight(call, survey, id, "0-0");
    sighting->gone = strcmp(state, "terminated") == 0;
    sighting->halted = text_starts(state, "stop");
    if (text_equal(cause, "Server.InsufficientInstanceCapacity")) /* it can come after a 200 */
        sighting->outcome = OUTCOME_UNAVAILABLE;
    if (text_equal(cause, "Server.SpotInstanceTermination"))
        sighting->outcome = OUTCOME_PREEMPTED;
    sighting->note = text_clean(arena_format(&call->arena, "instance %s is %s%s%s", id, state,
                                             cause ? ": " : "", text_or(cause, "")));
}

static void add_filters(struct call *call, struct query *query, const struct word *ids)
{
    int position = 0;
    query_add(query, ids ? "instance-id" : "tag:" TAG_INSTALLATION, "Filter.1.Name");
    for (const struct word *id = ids; id && position < MOST_FILTER_VALUES; id = id->next)
        query_add(query, id->name, "Filter.1.Value.%d", ++position);
    if (ids)
        return;
    query_add(query, call->host->installation, "Filter.1.Value.1");
    query_add(query, "tag:" TAG_TARGET, "Filter.2.Name");
    query_add(query, call_target_tag(call), "Filter.2.Value.1");
}

/* Those with the given ids or, without any, those with our tags. */
static int describe_instances(struct call *call, struct survey *survey, const struct word *ids)
{
    const char *page = NULL;
    do {
        AUTO_QUERY struct query query;
        json_t *reservation, *instance;
        size_t r, i;
        query_begin(&query, "ec2", "DescribeInstances");
        query_add(&query, "1000", "MaxResults");
        query_add(&query, page, "NextToken");
        add_filters(call, &query, ids);
        if (ec2_send(call, &query) < 0)
            return -1;
        if (!xml_at(query.reply, "reservationSet")) /* else a proxy's page could pass for "none" */
            return fail(&call->err, "the answer to DescribeInstances has no reservationSet");
        json_array_foreach(xml_at(query.reply, "reservationSet/item"), r, reservation)
            json_array_foreach(xml_at(reservation, "instancesSet/item"), i, instance)
                sight_instance(call, survey, instance);
        page = arena_copy(&call->arena, xml_text(query.reply, "nextToken"));
    } while (page);
    return 0;
}

/* Someone may have removed an instance's tags, so those that we miss are asked for by id. */
static int observe(struct call *call, struct survey *survey)
{
    json_auto_t *listed = json_object();
    struct word *missing = NULL;
    if (describe_instances(call, survey, NULL) < 0)
        return -1;
    EACH(sighting, survey->sightings)
        json_object_set_new(listed, sighting->name, json_true());
    EACH(id, survey->known) {
        if (!json_object_get(listed, id->name))
            word_add(&call->arena, &missing, id->name);
        if (missing && (!id->next || item_count(missing) == MOST_FILTER_VALUES)) {
            if (describe_instances(call, survey, missing) < 0)
                return -1;
            missing = NULL;
        }
    }
    return 0;
}

/* One at a time: a single bad id would fail a whole batch. */
static int terminate(struct call *call, const char *machine_id, bool insist)
{
    (void)insist;
    AUTO_QUERY struct query query;
    query_begin(&query, "ec2", "TerminateInstances");
    query_add(&query, machine_id, "InstanceId.1");
    return ec2_send(call, &query) == 0 || text_equal(query.code, "InvalidInstanceID.NotFound") ? 0
                                                                                               : -1;
}

const struct adapter adapter_aws = {
    .name = "aws",
    .settings = &type_aws,
    .poll_ms = 2 * SECOND_MS,
    .idle_poll_ms = MINUTE_MS,
    .describe = describe,
    .launch = run_instance,
    .observe = observe,
    .stop = terminate,
};
