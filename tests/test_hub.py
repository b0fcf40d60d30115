"""Loading from the hub, against a stand-in for the hub on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from safetensors.torch import load_file

COMMIT = "a" * 40
SCRIPT = """
import json, sys
from transformers import AutoModel
import socattack as sa
from socattack.defenses.rewriter import Rewriter
from socattack.research.lab.judge import Judge
from socattack.victims.load import load_victim
from socattack.victims.pretrained import load_as, load_pretrained

def only_loopback(event, details):
    if event == "socket.getaddrinfo" and details[0] != "127.0.0.1":
        found["hosts"].append(details[0])
        raise OSError("this test reaches loopback alone")

found = {"hosts": []}
sys.addaudithook(only_loopback)
for case, load in {
    "refused": lambda: load_victim("someone/pickled"),
    "allowed": lambda: load_victim("someone/pickled", allow_pickle=True),
    "safe": lambda: load_victim("someone/safe"),
    "base": lambda: load_victim("someone/adapter"),
    "to train": lambda: load_pretrained("someone/adapter"),
    "helper": lambda: load_as(AutoModel, "someone/safe"),
    "pickled helper": lambda: load_as(AutoModel, "someone/pickled"),
    "rewriter": lambda: Rewriter("someone/pickled"),
    "judge": lambda: Judge("someone/pickled"),
}.items():
    try:
        found[case] = bool(load())
    except sa.ModelError as error:
        found[case] = str(error)
print(json.dumps(found))
"""


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.paths.append(self.path)
        repo, _, file = self.path.partition("/resolve/")
        path = self.server.folder / repo.rpartition("/")[2] / file.partition("/")[2]
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", sha1(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        if not content:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_HEAD = do_POST = do_GET


def test_only_the_main_revision_is_loaded_and_no_conversion_is_asked_for(tiny_bert, tmp_path):
    shutil.copytree(tiny_bert, "safe")
    shutil.copytree(tiny_bert, "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(load_file("safe/model.safetensors"), "pickled/pytorch_model.bin")
    shutil.copytree(tiny_bert, "adapter")
    shutil.copy("safe/model.safetensors", "adapter/adapter_model.safetensors")
    adapter = {"peft_type": "LORA", "base_model_name_or_path": "someone/pickled"}
    Path("adapter/adapter_config.json").write_text(json.dumps(adapter))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.paths, hub.folder = [], tmp_path
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        ambient = ("HF_", "DISABLE_SAFETENSORS", "TRANSFORMERS_")
        env = {name: x for name, x in os.environ.items() if not name.startswith(ambient)}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": "home"}
        env |= {"no_proxy": "*"}
        done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True)
        hub.shutdown()
    assert done.returncode == 0, done.stderr.decode()
    found = json.loads(done.stdout)
    assert found["allowed"] is found["safe"] is True and found["hosts"] == []
    assert "--allow-pickle" in found["refused"] and "--allow-pickle" in found["base"]
    assert "PEFT adapter" in found["to train"]
    assert found["helper"] is True
    for case in ("pickled helper", "rewriter", "judge"):
        assert "no model.safetensors" in found[case]
    asked = "\n".join(hub.paths)
    assert set(re.findall(r"/(?:resolve|revision)/(\w+)", asked)) <= {"main", COMMIT}
    assert not re.search(r"/discussions|/commits|refs(/|%2F)pr", asked)


def test_no_module_loads_a_model_past_the_safe_loader():
    package = Path(__file__).parents[1] / "socattack"
    calls = {
        (path.relative_to(package).as_posix(), call)
        for path in package.rglob("*.py")
        for call in re.findall(r"(\w+)\.(?:from_pretrained|pipeline)\(", path.read_text("utf-8"))
        if not re.search("Tokenizer|Config|^self$", call)  # these load no weights
    }
    assert calls == {("victims/pretrained.py", "kind"), ("victims/peft.py", "PeftModel")}
