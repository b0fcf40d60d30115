"""A stand-in for a server of OpenAI's chat protocol, on loopback. It is no language model.

with StandIn(fault=lambda number, body: (429, {"Retry-After": "1"}) if number < 3 else None) as s:
    sa.audit(sa.prompted("toy", PROMPT, CLASSES, s.url), rows)
"""

import json
import math
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toys import margin

PROMPT, CLASSES = "Is it negative or positive?\n{text}", ["negative", "positive"]


def review(text):
    """The toy model's answer, and the chance of each word that it might have written there."""
    chance = 1 / (1 + math.exp(-margin(text) + 1e-3))
    return CLASSES[chance > 0.5], {"negative": 1 - chance, "positive": chance}


def tokens_of(said, chances):
    def entry(token, chance):
        return {"token": token, "logprob": math.log(chance), "bytes": list(token.encode())}

    for token in re.findall(r" ?\w+|.", said, re.DOTALL):
        word, space = token.strip().lower(), " " * token.startswith(" ")
        rivals = {space + w: p for w, p in chances.items()} if word in chances else {token: 1}
        top = [entry(*rival) for rival in sorted(rivals.items(), key=lambda rival: -rival[1])]
        yield entry(token, chances.get(word, 1)) | {"top_logprobs": top}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            number = len(server.requests)
            server.requests.append({"path": self.path, "headers": self.headers, "body": body})
            server.busy += 1
            server.most_at_once = max(server.most_at_once, server.busy)
        time.sleep(server.delay)
        fault = server.fault(number, body)
        with server.lock:
            server.busy -= 1
        if fault == "drop":
            self.close_connection = True
        elif fault:
            self.send(*fault)
        else:
            self.send(200, {}, server.completion(body))

    def send(self, status, headers=(), body=None):
        body = {"error": {"message": "The stand-in says no."}} if body is None else body
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **dict(headers),
        }
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)


class StandIn(ThreadingHTTPServer):
    """`answer` is given all but the first line of the last message. It returns what to say, with
    or without the chances. `fault` is given a request's number and body. It may sleep, and returns
    None, "drop" to close the connection, or a status with headers and a body to send instead."""

    request_queue_size = 128

    def __init__(self, answer=review, logprobs=True, fault=lambda *_: None, delay=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.logprobs, self.fault, self.delay = answer, logprobs, fault, delay
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.lock, self.busy, self.most_at_once = [], threading.Lock(), 0, 0

    def completion(self, body):
        prompt = body["messages"][-1]["content"]
        answer = self.answer(prompt.partition("\n")[2])
        said, chances = (answer, {}) if isinstance(answer, str) else answer
        tokens = list(tokens_of(said, chances))
        logprobs = {"content": tokens} if self.logprobs and body.get("logprobs") else None
        message = {"role": "assistant", "content": said}
        choice = {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len(tokens)}
        usage["total_tokens"] = sum(usage.values())
        kind = {"id": "stand-in", "created": 0, "object": "chat.completion"}
        return kind | {"model": body["model"], "choices": [choice], "usage": usage}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
