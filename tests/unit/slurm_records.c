#include "../../adapters/slurm/slurm.h"
#include "../support/shell.h"

TestSuite(slurm_records, .fini = leave_folder);

Test(slurm_records, a_job_ends_only_in_a_final_state)
{
    static const char *const cases[][2] = {
        {"{\"job_state\":\"FAILED\",\"exit_code\":768}",
         "Slurm job 1 ended as FAILED, exit code 3"},
        {"{\"job_state\":\"FAILED\",\"exit_code\":9}", "Slurm job 1 ended as FAILED, signal 9"},
        {"{\"job_state\":\"FAILED\",\"exit_code\":{\"set\":true,\"number\":768}}",
         "Slurm job 1 ended as FAILED, exit code 3"},
        {"{\"job_state\":[\"TIMEOUT\"],\"exit_code\":{\"return_code\":{\"set\":false,\"number\":7},"
         "\"signal\":{\"id\":{\"set\":true,\"number\":15}}}}",
         "Slurm job 1 ended as TIMEOUT, signal 15"},
        {"{\"job_state\":[\"CANCELLED\",\"COMPLETING\"]}", "going"},
        {"{\"job_state\":\"CONFIGURING\"}", "going"},
        {"{\"job_state\":[\"A_STATE_OF_THE_FUTURE\"]}", "going"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_ARENA struct arena arena = {0};
        json_auto_t *job = json_loads(cases[i][0], 0, NULL);
        struct sighting sighting = {.name = "1"};
        slurm_read_job(&arena, job, &sighting);
        IS(sighting.gone ? sighting.note : "going", cases[i][1]);
    }
}

Test(slurm_records, nodes_are_counted_by_kind)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *nodes =
        json_loads("[{\"gres\":\"gpu:h100:8(S:0,1)\",\"gres_used\":\"gpu:h100:3(IDX:0,2-3)\","
                   "\"state\":\"mixed\"},"
                   " {\"gres\":\"gpu:h100:8\",\"gres_used\":\"gpu:h100:3\",\"state\":[\"MIXED\"]},"
                   " {\"gres\":\"gpu:h100:8\",\"state\":\"idle\",\"state_flags\":[\"DRAIN\"]},"
                   " {\"gres\":\"gpu:a100:2(S:0),mps:400,gpu:a100:2(S:1),gpu:t4:1\",\"gres_used\":"
                   "\"gpu:a100:1(IDX:0)\"},"
                   " {\"gres\":\"gpu:4\",\"gres_used\":\"gpu:(null):1(IDX:0)\"},"
                   " {\"gres\":\"\"},"
                   " {\"gres\":\"gpu:b200:8\",\"partitions\":[\"other\"]}]",
                   0, NULL);
    const char *seen = "";
    EACH(offer, slurm_read_nodes(&arena, nodes, "gpu"))
        seen = keep("%s%ldx%s/%ld ", seen, offer->count,
                    format_gpus(offer->gpus.name, offer->gpus.count).text, offer->free_gpus);
    IS(seen, "2xh100:8/5 1xh100:8/-1 1xt4:1/1 1xa100:4/3 1x4/3 1x0/0 ");
}
