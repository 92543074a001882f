"""Checks a simulated schedule against its trace: check_schedule.py TRACE SCHEDULE RESULT GPUS"""

import csv
import json
import sys
from collections import defaultdict
from itertools import accumulate

BOOT_S, MOVE_S = 180, 600

jobs = list(csv.DictReader(open(sys.argv[1])))
holds = defaultdict(list)
for hold in csv.DictReader(open(sys.argv[2])):
    holds[int(hold["row"])].append((float(hold["from_s"]), float(hold["to_s"]), hold["where"]))
result = json.load(open(sys.argv[3]))

changes, cloud_s = [], 0
for row, job in enumerate(jobs):
    gpus, submit_s = int(job["gpus"]), float(job["submit_s"])
    runs = []
    for begin, end, where in sorted(holds[row]):
        assert begin >= submit_s, row
        if where == "core":
            changes += [(begin, gpus), (end, -gpus)]
        else:
            cloud_s += gpus * (end - begin)
            begin += BOOT_S
        if end > begin:
            runs.append((begin, end, where))
    assert runs[0][0] <= submit_s + float(job["start_within_s"]), f"row {row} is late"
    if len(runs) > 1:
        assert job["movable"] == "1" and [run[2] for run in runs] == ["cloud", "core"], row
        assert abs(runs[0][1] - runs[1][0] - MOVE_S) < 0.01, f"row {row} moves too fast"
    worked_s = runs[-1][1] - runs[0][0] - MOVE_S * (len(runs) - 1)
    assert abs(worked_s - float(job["runtime_s"])) < 0.01, f"row {row} does other work"

assert max(accumulate(change for _, change in sorted(changes))) <= int(sys.argv[4])
assert abs(cloud_s / 3600 - result["cloud_gpu_hours"]) < 0.01 and result["sla_misses"] == 0
