/* The newer API versions, against a double that checks both sides against Slurm's schemas. */
#include "../support/site.h"

SITE_SUITE(slurm_versions);

static void run_and_hand_over(int version)
{
    start_site(keep("%s" EU_CLOUD, start_slurm_double(version)));
    HAS(RUN_EXITS(6, "weir submit -w --gpus H100:2 --cpus 2 --memory 1GiB --time 10m -- 'echo "
                     "hello; exit 6'"),
        "hello");
    IS(RUN("jq -c '.job | [.tres_per_node, .nodes, .time_limit.number, .memory_per_node.number, "
           ".requeue]' requests.jsonl"),
       keep("[\"gres%sgpu:h100:2\",\"1\",15,1024,false]", version == 39 ? ":" : "/"));
    RUN("touch busy");
    SUBMIT("--class public --portable --start-within 1h -- true");
    AWAIT("weir why 2 | grep 'queued on core as job 101 (Resources)'");
    SUBMIT("--class public --portable --start-within 3s -- true");
    AWAIT_JOB("3",
              ".state == \"succeeded\" and .target == \"eu\" and .attempts[0].machines_left == 0");
    IS(RUN("tail -n 1 requests.jsonl"), version == 39 ? "{\"priority\": 0}" : "{\"hold\": true}");
    IS(RUN("touch breaches; cat breaches"), "");
}

#define VERSION_TEST(version)        \
    Test(slurm_versions, v##version) \
    {                                \
        run_and_hand_over(version);  \
    }

VERSION_TEST(39)
VERSION_TEST(40)
VERSION_TEST(41)
VERSION_TEST(42)
VERSION_TEST(43)
VERSION_TEST(44)
VERSION_TEST(45)

Test(slurm_versions, each_way_a_submission_can_go_wrong)
{
    const char *outcomes = "[.attempts[].outcome]";
    start_site(start_slurm_double(42));
    RUN("echo stall >fault; weir submit -w -- true");
    IS(RUN("wc -l <requests.jsonl"), "1");
    RUN("echo 11 >fault; weir submit -w -- true");
    IS(job_value("2", outcomes), "[\"unavailable\",\"exited\"]");
    RUN("echo crash >fault; weir submit -w -- true");
    IS(job_value("3", ".attempts[0].reason"), "Slurm job 102 ended as FAILED, exit code 3");
    HAS(RUN_EXITS(1, "echo 2014 >fault; weir submit -w -- true"), "error 2014");
    HAS(RUN_EXITS(1, "echo warn >fault; weir submit -w -- true"),
        "Slurm ignored part of the request");
    IS(RUN("touch breaches; cat breaches"), "");
}
