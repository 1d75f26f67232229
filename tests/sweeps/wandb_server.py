"""A stand-in for W&B's server on loopback: it hands out a sweep's trials and records what their runs send."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

PROJECT = {"id": "project", "name": "benchmarl_pm", "entity": {"id": "entity", "name": "me"}}
VIEWER = {"id": "me", "entity": "me", "username": "me", "name": "me", "flags": "{}", "teams": {"edges": []}}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sweep = None  # the file, as `wandb sweep` sent it
        self.trials = []  # ids still to hand out; each takes every parameter's last value
        self.artifacts = {}  # by the id of the run that logged it
        self.runs = defaultdict(lambda: {"history": [], "summary": {}, "files": {}, "exits": []})
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def graphql(self, operation, given):
        match operation:
            case "UpsertSweep":
                self.sweep = given["config"]
                return {"upsertSweep": {"sweep": {"name": "s1", "project": PROJECT}, "configValidationWarnings": []}}
            case "SweepWithRuns":
                return {"project": {"sweep": {"id": "s1", "name": "s1", "config": self.sweep, "runs": {"edges": []}}}}
            case "CreateAgent":
                return {"createAgent": {"agent": {"id": "agent"}}}
            case "Heartbeat":
                commands = [self._trial()] if self.trials and not json.loads(given["runState"]) else []
                return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
            case "UpsertBucket":
                name = given.get("name") or given["id"]
                run = self.runs[name]
                for key in "sweep", "displayName", "groupName", "tags":
                    run[key] = given.get(key) or run.get(key)
                run["config"] = json.loads(given.get("config") or "{}") or run.get("config")
                bucket = {"id": name, "name": name, "displayName": name, "project": PROJECT, "historyLineCount": 0}
                return {"upsertBucket": {"bucket": bucket, "inserted": True}}
            case "CreateRunFiles":
                files = [{"name": f, "uploadUrl": f"{self.url}/upload/{given['run']}/{f}"} for f in given["files"]]
                return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
            case "RunResumeStatus":
                return {"model": PROJECT | {"bucket": self._so_far(given["name"])}}
            case "ArtifactType":
                return {"project": None}
            case "CreateArtifact":
                self.artifacts[given["input"]["runName"]] = given["input"] | {"files": {}}
                artifact = {"id": given["input"]["runName"], "state": "PENDING", "artifactSequence": {}}
                return {"createArtifact": {"artifact": artifact}}
            case "CreateArtifactManifest":
                file = {"uploadUrl": f"{self.url}/upload/{given['runName']}/manifest", "uploadHeaders": []}
                return {"createArtifactManifest": {"artifactManifest": {"id": "manifest", "file": file}}}
            case "CreateArtifactFiles":
                files = given["input"]["artifactFiles"]
                edges = [{"node": self._slot(each["artifactID"], each["name"])} for each in files]
                return {"createArtifactFiles": {"files": {"edges": edges}}}
            case "CommitArtifact":
                self.artifacts[given["artifactID"]]["committed"] = True
                return {"commitArtifact": {"artifact": {"id": given["artifactID"]}}}
        return {"viewer": VIEWER, "serverInfo": {"features": []}}

    def _slot(self, artifact, name):
        return {
            "uploadUrl": f"{self.url}/artifact/{artifact}/{name}",
            "uploadHeaders": [],
            "artifact": {"id": artifact},
        }

    def _so_far(self, name):
        if name not in self.runs:
            return None
        run = self.runs[name]
        stored = {"summaryMetrics": run["summary"], "config": run["config"], "wandbConfig": {"t": {}}, "eventsTail": []}
        stored["historyTail"] = [json.dumps(row) for row in run["history"][-1:]]
        counts = {"historyLineCount": len(run["history"]), "eventsLineCount": 0, "logLineCount": 0}
        return {"id": name, "name": name} | counts | {key: json.dumps(value) for key, value in stored.items()}

    def _trial(self):
        sweep = yaml.safe_load(self.sweep)
        args = {
            key: {"value": each.get("values", [each.get("value")])[-1]} for key, each in sweep["parameters"].items()
        }
        return {"type": "run", "run_id": self.trials.pop(0), "program": sweep["program"], "args": args}

    def stream(self, name, body):
        run, files = self.runs[name], body.get("files") or {}
        run["history"] += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run["summary"] = json.loads(line)
        if body.get("complete"):
            run["exits"].append(body["exitcode"])
        return {"exitcode": None, "limits": {}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self._body())
        if self.path.endswith("/file_stream"):
            self._answer(self.server.stream(self.path.split("/")[-2], body))
        else:
            operation = re.search(r"(?:query|mutation)\s+(\w+)", body.get("query", ""))
            try:
                self._answer({"data": self.server.graphql(operation and operation[1], body.get("variables"))})
            except KeyError:
                self.send_error(400)  # W&B would retry a dropped connection for ever
                raise

    def do_PUT(self):
        _, kind, owner, name = self.path.split("/", 3)
        owners = self.server.artifacts if kind == "artifact" else self.server.runs
        owners[owner]["files"][name] = self._body()
        self._answer({})

    def _body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _answer(self, content):
        body = json.dumps(content).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
