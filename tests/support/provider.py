"""The one stand-in: a model provider that speaks OpenAI's chat completions API and counts what it is asked."""

import json
import threading
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import eventually


@dataclass
class Request:
    body: dict
    authorization: str

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        content = self.body["messages"][-1]["content"]
        return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content

    @property
    def images(self):
        contents = [message["content"] for message in self.body["messages"] if isinstance(message["content"], list)]
        return [part["image_url"]["url"] for content in contents for part in content if part["type"] == "image_url"]

    @property
    def max_tokens(self):
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens")


@dataclass
class Answer:
    text: str = "done"
    status: int = 200
    input_tokens: int = 10
    output_tokens: int = 20
    finish_reason: str = "stop"
    hang_up: bool = False
    has_usage: bool = True
    body: dict | None = None
    tool_calls: list = field(default_factory=list)

    @property
    def calls(self):
        return [
            {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(values)}}
            for index, (name, values) in enumerate(self.tool_calls)
        ]

    @property
    def ending(self):
        return "tool_calls" if self.tool_calls else self.finish_reason


class Endpoint:
    """One base URL. `script` takes a Request, and returns an Answer or its text."""

    def __init__(self, url):
        self.url = url
        self.script = lambda request: "done"
        self.requests = []
        self.billed = []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._hold = None

    @contextmanager
    def holding(self, which=lambda request: True):
        """Matching calls stay in flight until the block ends."""
        self._hold = which, threading.Event()
        try:
            yield
        finally:
            self._hold[1].set()

    def wait_for(self, number):
        eventually(lambda: len(self.requests) >= number)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        if self._hold and self._hold[0](request):
            self._hold[1].wait()
        answer = self.script(request)
        answer = Answer(answer) if isinstance(answer, str) else answer
        with self._lock:
            self.in_flight -= 1
            if answer.status == 200:
                self.billed.append(answer)
        return answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        _, name, path = self.path.split("/", 2)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if path != "v1/chat/completions":
            return self._send(404, {"error": {"message": f"no {path}"}})
        answer = self.server.endpoints[name].answer(Request(body, self.headers.get("Authorization", "")))
        if answer.status != 200:
            error = {"message": answer.text, "type": "api_error", "param": None, "code": None}
            return self._send(answer.status, {"error": error})

        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": body["model"]}
        counts = {"prompt_tokens": answer.input_tokens, "completion_tokens": answer.output_tokens}
        usage = {"usage": counts | {"total_tokens": sum(counts.values())}} if answer.has_usage else {}
        if body.get("stream"):
            return self._stream(head | {"object": "chat.completion.chunk"}, answer, usage, body)
        if answer.hang_up:
            self.close_connection = True
            return None
        if answer.body:
            return self._send(200, head | usage | answer.body)
        message = {"role": "assistant", "content": answer.text} | ({"tool_calls": answer.calls} if answer.calls else {})
        choice = {"index": 0, "message": message, "finish_reason": answer.ending}
        return self._send(200, head | {"object": "chat.completion", "choices": [choice]} | usage)

    def _send(self, status, data):
        content = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, head, answer, usage, body):
        def send(data):
            event = f"data: {data if isinstance(data, str) else json.dumps(head | data)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for letter in answer.text:
            send({"choices": [{"index": 0, "delta": {"role": "assistant", "content": letter}, "finish_reason": None}]})
        for index, call in enumerate(answer.calls):
            send({"choices": [{"index": 0, "delta": {"tool_calls": [call | {"index": index}]}, "finish_reason": None}]})
        if answer.hang_up:
            self.close_connection = True
            return
        send({"choices": [{"index": 0, "delta": {}, "finish_reason": answer.ending}]})
        if usage and body.get("stream_options", {}).get("include_usage"):
            send({"choices": [], **usage})
        send("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoints = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def endpoint(self):
        name = uuid.uuid4().hex
        self.endpoints[name] = Endpoint(f"http://127.0.0.1:{self.server_port}/{name}/v1")
        return self.endpoints[name]
