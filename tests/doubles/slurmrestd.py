"""A slurmrestd of one API version from v0.0.39 on, held to Slurm's own schema in both directions.

    slurmrestd.py PORT VERSION

It has one node with 8 GPUs and really runs batch scripts. In the working directory it writes
slurm.token, requests.jsonl, and anything that breaks the schema to breaches. While a file named
busy exists, no job starts. A file named fault holds the next submission's fate.
"""

import base64
import json
import os
import pwd
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import jsonschema

VERSION = int(sys.argv[2])
RELEASES = {
    39: "23.02.8",
    40: "23.11.4",
    41: "24.05.4",
    42: "24.11.1",
    43: "25.05.0",
    44: "25.11.0",
    45: "26.05.0",
}
PREFIX = f"/slurm/v0.0.{VERSION}/"
SPEC = json.loads(Path(os.environ["WEIR_SPECS"], f"slurm/v0.0.{VERSION}.json").read_text())
jobs = {}


def tighten(schema):
    """No unknown fields, since Slurm only warns of them. Replies here have only what weir reads."""
    if isinstance(schema, dict):
        if isinstance(schema.get("properties"), dict):
            schema["additionalProperties"] = False
            schema.pop("required", None)
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else []:
        tighten(part)


def check(part, value):
    schema = {**part["content"]["application/json"]["schema"], "components": SPEC["components"]}
    for error in jsonschema.Draft4Validator(schema).iter_errors(value):
        with open("breaches", "a") as breaches:
            print(list(error.absolute_path), error.message[:200], file=breaches)


def number(value):
    return {"set": True, "infinite": False, "number": value}


def advance(job):
    if job["state"] == "PENDING" and not job["held"] and not Path("busy").exists():
        environment = {"PATH": "/usr/bin:/bin", "SLURM_JOB_ID": str(job["id"])}
        job["process"] = subprocess.Popen(
            ["bash", "-c", job["script"]], env=environment, user=job["uid"]
        )
        job["state"] = "RUNNING"
    if job["state"] == "RUNNING" and job["process"].poll() is not None:
        job["code"] = job["process"].returncode
        job["state"] = "FAILED" if job["code"] else "COMPLETED"


def describe(job):
    advance(job)
    record = {
        "job_id": job["id"],
        "name": job["name"],
        "user_id": job["uid"],
        "state_reason": "Resources",
    }
    if VERSION == 39:
        return {
            **record,
            "job_state": job["state"],
            "start_time": 0,
            "exit_code": number(job["code"] << 8),
        }
    exit_code = {"status": ["ERROR"], "return_code": number(job["code"])}
    return {**record, "job_state": [job["state"]], "start_time": number(0), "exit_code": exit_code}


def submit(body, user):
    fault = Path("fault").read_text().strip() if Path("fault").exists() else None
    Path("fault").unlink(missing_ok=True)
    if fault and fault.isdigit():
        return 500, {"errors": [{"error_number": int(fault), "error": "staged"}]}
    job_id = len(jobs) + 100
    script = "exit 3" if fault == "crash" else body.get("script") or body["job"]["script"]
    jobs[job_id] = {"id": job_id, "name": body["job"]["name"], "uid": pwd.getpwnam(user).pw_uid}
    jobs[job_id].update(script=script, state="PENDING", held=fault == "warn", code=0)
    if fault == "stall":
        return 500, {"errors": [{"error_number": 5004, "error": "Socket timed out"}]}
    warnings = (
        [{"description": 'Ignoring unknown field "tres_per_node"'}] if fault == "warn" else []
    )
    return 200, {"job_id": job_id, "warnings": warnings}


def control(method, job, body):
    if method == "GET":
        return 200, {"jobs": [describe(job)]}
    if method == "POST":
        job["held"] = bool(body.get("hold")) or body.get("priority") == 0
    elif job["state"] in ("PENDING", "RUNNING"):
        if "process" in job:
            job["process"].terminate()
        job["state"] = "CANCELLED"
    return 200, {}


def answer(method, path, body, user):
    if path == "ping":
        return 200, {
            "meta": {"Slurm" if VERSION == 39 else "slurm": {"release": RELEASES[VERSION]}}
        }
    if path == "nodes":
        used = 8 if Path("busy").exists() else 0
        node = {"state": ["IDLE"], "partitions": ["gpu"], "cpus": 64, "real_memory": 512000}
        return 200, {
            "nodes": [
                {**node, "gres": "gpu:h100:8(S:0-1)", "gres_used": f"gpu:h100:{used}(IDX:0,1-7)"}
            ]
        }
    if path == "jobs":
        return 200, {"jobs": [describe(job) for job in jobs.values()]}
    if path == "job/submit":
        return submit(body, user)
    return control(method, jobs[int(path.split("/")[1])], body)


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        path = self.path.removeprefix(PREFIX)
        generic = "job/{job_id}" if path.removeprefix("job/").isdigit() else path
        operations = SPEC["paths"].get(PREFIX + generic) or SPEC["paths"].get(f"{PREFIX}{generic}/")
        status, text = 404, b"Unable to find requested URL"
        if operations:
            operation = operations[self.command.lower()]
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            if body:
                check(operation["requestBody"], body)
                with open("requests.jsonl", "a") as requests:
                    print(json.dumps(body), file=requests)
            status, reply = answer(self.command, path, body, self.headers["X-SLURM-USER-NAME"])
            check(operation["responses"]["200"], reply)
            text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_DELETE = handle_any


tighten(SPEC["components"])
server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
claims = base64.urlsafe_b64encode(json.dumps({"sun": "root"}).encode()).decode().rstrip("=")
Path("slurm.token").write_text(f"SLURM_JWT=header.{claims}.signature\n")
server.serve_forever()
