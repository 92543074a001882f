#include "../support/site.h"

SITE_SUITE(simulate);

#define FIGURES " --json | jq -c '[.jobs, .cloud_gpu_hours, .sla_misses]'"

static void put_small_trace(void)
{
    put_file("trace.csv", "submit_s,gpus,runtime_s,limit_s,user,name,start_within_s,movable\n"
                          "0,8,3600,,a,,900,0\n10,8,36000,,a,,900,1\n20,4,3420,,b,,7200,0\n");
}

Test(simulate, a_trace_small_enough_to_follow_by_hand)
{
    put_small_trace();
    IS(RUN("weir simulate trace.csv --nodes 1 --policy no-wait" FIGURES), "[3,84.4,0]");
    IS(RUN("weir simulate trace.csv --nodes 1 --policy deadline" FIGURES), "[3,80.4,0]");
    RUN("weir simulate trace.csv --nodes 1 --schedule s.csv");
    IS(RUN("sort s.csv | xargs"),
       "0,core,0,3600 1,cloud,670,4200 1,core,3600,37450 2,cloud,6980,10580 row,where,from_s,to_s");
    IS(RUN("weir simulate trace.csv --nodes 1,2,3 --json | jq -c '[.results[] | .cloud_gpu_hours > "
           "0]'"),
       "[true,false,false]");
}

/* The schedule is checked without weir: the core is never over-full, and every job is in time and
 * whole. */
Test(simulate, a_schedule_bears_out_its_figures)
{
    put_file(
        "make.py",
        "import random\nrandom.seed(1)\nprint('submit_s,gpus,runtime_s,start_within_s,movable')\nt "
        "= 0\n"
        "for _ in range(3000):\n t += int(random.expovariate(1 / 400))\n"
        " print(t, random.choice([1, 1, 2, 4, 8, 12, 16]), int(random.lognormvariate(7, 1.7)) + 1,"
        " random.choice([900, 7200, 43200]), random.randrange(2), sep=',')\n");
    RUN("python3 make.py >trace.csv");
    RUN("for policy in weir no-wait constant-wait deadline starburst 'weir --ordering slurm'; do\n"
        "weir simulate trace.csv --nodes 8 --policy $policy --schedule s.csv --json "
        ">\"$policy.json\" &&\n"
        "python3 \"$WEIR_ROOT/tests/support/check_schedule.py\" trace.csv s.csv \"$policy.json\" "
        "64 || exit; done");
    RUN("jq -se '.[0].moves > 0 and (map(.cloud_gpu_hours) | .[0] < .[1] and .[1] < .[2])' "
        "weir.json deadline.json no-wait.json");
}

Test(simulate, the_scheduler_does_not_see_runtimes)
{
    RUN("for last in 100 900000; do (echo submit_s,gpus,runtime_s; seq 0 50 4000 | sed "
        "'s/$/,4,3000/'; echo 2000,8,$last) >t.csv;"
        "weir simulate t.csv --nodes 2 --schedule s.csv >/dev/null; grep -m 1 ^81, s.csv | cut -d, "
        "-f2,3; done | uniq | wc -l | grep -x 1");
}

Test(simulate, untidy_traces_read_like_tidy_ones_and_bad_ones_are_named)
{
    put_small_trace();
    const char *expected = RUN("weir simulate trace.csv --nodes 1" FIGURES);
    put_file("saved.csv",
             "\xef\xbb\xbfOur cluster\r\n\r\nMovable;Start within s;\"GPUs\";Runtime_S;Submit_S\r\n"
             "TRUE;900;8;36000,0;10\r\n;;;;\r\nno;900;8;3600;0\r\n0; 7200 ;4;3420;20");
    IS(RUN("weir simulate saved.csv --nodes 1" FIGURES), expected);
    HAS(RUN_EXITS(2, "sed 's/^10,8/10,eight/' trace.csv >t.csv; weir simulate t.csv --nodes 1"),
        "t.csv:3: gpus: \"eight\" is not");
    HAS(RUN_EXITS(2, "sed s/runtime_s/run/ trace.csv >t.csv; weir simulate t.csv --nodes 1"),
        "t.csv:1: the header has no column runtime_s");
    HAS(RUN_EXITS(2, "weir simulate policy.yaml --nodes 1"), "has no header");
    HAS(RUN_EXITS(2, "weir simulate trace.csv"), "with --nodes");
    HAS(RUN_EXITS(2, "weir simulate trace.csv --nodes 1 --policy nowait"),
        "did you mean \"no-wait\"?");
}

Test(simulate, sacct_exports)
{
    put_file("sacct.txt",
             "JobID|JobName|User|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES\n"
             "7|a|b "
             "\"c|u|2030-01-01T00:00:00|2030-01-01T05:00:00|2030-01-02T06:00:00|1-01:00:00|"
             "UNLIMITED|COMPLETED|cpu=8,gres/gpu:h100=8,gres/gpu=8,gres/gpumem=1G,node=1\n"
             "7.batch|batch||2030-01-01T05:00:00|2030-01-01T05:00:00|2030-01-02T06:00:00|1-01:00:"
             "00||COMPLETED|cpu=8,gres/gpu=8\n"
             "8_1|t|u|2030-01-01T00:10:00|2030-01-01T00:10:00|2030-01-01T01:07:00|00:57:00|02:00:"
             "00|CANCELLED by 5|gres/gpu:a100=1,gres/gpu:t4=1\n"
             "8_[2-9]|t|u|2030-01-01T00:10:00|Unknown|Unknown|00:00:00|02:00:00|PENDING|\n"
             "9|cpu|u|2030-01-01T00:10:00|2030-01-01T00:10:00|2030-01-01T00:11:00|00:01:00|"
             "Partition_Limit|COMPLETED|cpu=1\n"
             "10|on|u|2030-01-01T00:10:00|2030-01-01T00:10:00|Unknown|03:00:00|1-00:00:00|RUNNING|"
             "gres/gpu=1\n");
    IS(RUN("weir simulate sacct.txt --nodes 1 --policy no-wait --json | jq -c '[.jobs, .skipped, "
           ".core_gpu_hours, .cloud_gpu_hours]'"),
       "[2,3,200,2]");
}

Test(simulate, sacct_jobs_arrive_when_they_become_eligible)
{
    put_file("sacct.txt", "JobName|Submit|Eligible|ElapsedRaw|Constraints|ReqTRES\n"
                          "a|2030-01-01T00:00:00|2030-01-01T00:00:00|86400|a100|h100|gres/gpu=8\n"
                          "b|c|2030-01-01T00:00:00|2030-01-02T00:00:00|86400||gres/gpu=8\n");
    IS(RUN("weir simulate sacct.txt --nodes 1" FIGURES), "[2,0,0]");
}

Test(simulate, a_site_file_brings_its_own_targets_prices_and_policy)
{
    put_small_trace();
    put_site("", "  core: {adapter: slurm, url: 'http://127.0.0.1:1', token_file: t, workdir: w, "
                 "country: DE}\n" EU_CLOUD "  aws: {adapter: aws, region: us-east-1, image: i, "
                 "machines: [{type: t, gpus: 8, price: 8}]}\n");
    const char *run = "weir simulate trace.csv -c weir.yaml --nodes 1 --policy no-wait --json";
    IS(RUN("%s --class public | jq -c '[.cloud_cost, .cloud_gpu_hours]'", run), "[88.4,88.4]");
    IS(RUN("%s --class sovereign | jq '.cloud_cost | round'", run), "243");
    IS(RUN("%s | jq -c '[.cloud_cost, .sla_misses]'", run), "[0,2]");
    HAS(RUN("weir simulate trace.csv -c weir.yaml --nodes 1"),
        "3 could not burst; the first: class restricted");
}
