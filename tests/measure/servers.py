"""Audit one filter in process, through the real MLflow and through the real MLServer.

python tests/measure/servers.py FOLDER MLFLOW_VENV MLSERVER_VENV [ROWS]

The two environments need `mlflow` and `mlserver mlserver-sklearn`, each with this environment's
version of scikit-learn. The data is SMS spam, from SOCATTACK_DATA. Each server listens on loopback.
Its second audit is interrupted: the server is killed, and started again.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import socattack as sa

folder, mlflow, mlserver = (Path(name).resolve() for name in sys.argv[1:4])
data = Path(os.environ["SOCATTACK_DATA"], "sms_spam")
train, test = (pd.read_json(data / f"{x}.jsonl.gz", lines=True) for x in ("train", "test"))
model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=30)).fit(train.text, train.label)
folder.mkdir(parents=True)
os.chdir(folder)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def started(venv, command, port):
    env = os.environ | {"PATH": f"{venv}/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
    with Path("servers.log").open("a") as log:
        server = subprocess.Popen(command.split(), env=env, stdout=log, stderr=log, process_group=0)
    while server.poll() is None:
        if listening(port):
            time.sleep(3)  # MLServer may listen before it has loaded the model
            return server
        time.sleep(0.2)
    sys.exit(f"The server did not start. See {folder}/servers.log.")


def kill(server):
    os.killpg(server.pid, signal.SIGKILL)
    server.wait()
    while listening(port):  # its children take longer to go
        time.sleep(0.1)


def audit(model, out, **settings):
    rows = test[test.label == 1].head(int(sys.argv[4]) if sys.argv[4:] else 60)
    return list(sa.audit(model, rows, budget=100, out=out, progress=False, **settings))


os.environ["DO_NOT_TRACK"] = "true"  # MLflow's telemetry
joblib.dump(model, "model.joblib")
save = """import joblib, mlflow
mlflow.sklearn.save_model(joblib.load("model.joblib"), "saved", pip_requirements=[],
    pyfunc_predict_fn="predict_proba", serialization_format="cloudpickle")"""
subprocess.run([mlflow / "bin/python", "-c", save], check=True)
port, own = free_port(), audit(model, "own")
ports = {"http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
Path("settings.json").write_text(json.dumps({"host": "127.0.0.1", "parallel_workers": 0, **ports}))
runtime = {"implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
runtime["parameters"]["extra"] = {"predict_fn": "predict_proba"}
Path("model-settings.json").write_text(json.dumps({"name": "spam", **runtime}))
serve = f"mlflow models serve -m saved --env-manager local -h 127.0.0.1 -p {port}"

for api, venv, command, path in (
    ("mlflow", mlflow, serve, "invocations"),
    ("kserve", mlserver, "mlserver start .", "v2/models/spam/infer"),
):
    server, url = started(venv, command, port), f"http://127.0.0.1:{port}/{path}"
    try:
        steady, results = audit(url, api, api=api), Path(f"{api}-killed/results.jsonl")
        with ThreadPoolExecutor() as pool:
            going = pool.submit(audit, url, results.parent, api=api, concurrency=4)
            while not (going.done() or (results.exists() and results.stat().st_size)):
                time.sleep(0.01)
            kill(server)
            done = len(results.read_text().splitlines())
            server = started(venv, command, port)
            killed = going.result()
    finally:
        kill(server)
    same = [sum(a == b for a, b in zip(own, run, strict=True)) for run in (steady, killed)]
    print(f"{api}: {same[0]} of {len(own)} records as in process; killed after {done}: {same[1]}")
print(sum(record.status == "success" for record in own), "of those records are successes")
