"""A model's choices, scripted, behind a loopback server that speaks the OpenAI protocol."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from apodex_cli.agent.prompting import prompt


@dataclass
class Choice:
    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    hang: bool = False
    before: object = None
    """Called when the request arrives: what the user does while the model is busy."""
    refusal: str | None = None
    """The server's complaint, in place of a reply."""


def say(text, **options):
    return Choice(text, **options)


def call(name, before=None, **arguments):
    return Choice(calls=[(name, json.dumps(arguments))], before=before)


def decide(**fields):
    return say(json.dumps(fields))


def bash(command):
    return call("bash", command=command)


def read(path, **lines):
    return call("read_file", path=path, **lines)


def create(path, content, before=None):
    return call("create_file", before, path=path, content=content)


def edit(path, old, new, before=None):
    return call("file_editor_str_replace", before, path=path, old_str=old, new_str=new)


def code(text, language="python", before=None):
    """A guided model's reply that is one block."""
    return say(f"```{language}\n{text}\n```", before=before)


def swap(line, new):
    """A guided model's reply that quotes a line, and says what is to stand there."""
    return say(f"The code should be right.\n\nReplace:\n```python\n{line}\n```\nWith:\n```python\n{new}\n```")


class ScriptedServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.choices = []
        self.asides = {}
        """Choices that answer, out of turn, any last message with these words in it."""
        self.lanes = {}
        """For agents that work at once: the choices of the one whose first message has these words in it."""
        self.kind = "I will run something"
        """How it restates a request for the guided strategy. Those questions are kept in `routings`."""
        self.writes_no_code = False
        """Whether it has no idea when asked without tools, which leaves a guided task to its calls."""
        self.chooses = False
        """Whether its script also answers the guided strategy's question of which search results matter."""
        self.requests, self.routings = [], []
        self.window = 32768
        self.owner = None
        self.modalities = None
        """What it says that its model takes."""
        self.reads_at_most = sys.maxsize
        """It counts no more of a prompt's tokens, like a server that cuts a longer one."""
        self.hanging = threading.Event()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *choices):
        self.choices[:] = choices

    @property
    def messages(self):
        """What the model was last sent."""
        return self.requests[-1]["messages"]

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    def handle_error(self, request, address):
        """A task that is stopped hangs up in the middle of a reply."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self._start(200, "application/json")
        model = {"id": "scripted", "max_model_len": self.server.window, "owned_by": self.server.owner}
        model["architecture"] = {"input_modalities": self.server.modalities}
        self.wfile.write(json.dumps({"data": [model]}).encode())

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_routing = request["messages"][0]["content"] == prompt("routing")
        is_choosing = "three likeliest names" in (request["messages"][-1]["content"] or "")
        passes = (is_choosing and not server.chooses) or (
            server.writes_no_code and not (request.get("tools") or request.get("response_format"))
        )
        (server.routings if is_routing else [] if passes else server.requests).append(request)
        messages, number = request["messages"], len(server.requests)
        lanes = (lane for words, lane in server.lanes.items() if words in messages[:2][-1]["content"])
        last = messages[-1]["content"] or ""
        asides = [choice for words, choice in server.asides.items() if words in last]
        choices = (
            [say(server.kind if is_routing else "No idea.")]
            if is_routing or passes
            else asides or next(lanes, server.choices)
        )
        choice = choices.pop(0) if choices else Choice(refusal="the script has ended")
        if choice.refusal:
            self._start(400, "application/json")
            self.wfile.write(json.dumps({"error": {"message": choice.refusal}}).encode())
            return
        if choice.before:
            choice.before()
        self._start(200, "text/event-stream")
        self._send({"content": choice.text})
        if choice.hang:
            server.hanging.set()
            server.closing.wait(60)
            return
        for index, (name, arguments) in enumerate(choice.calls):
            function = {"name": name, "arguments": arguments}
            self._send({"tool_calls": [{"index": index, "id": f"c{number}-{index}", "function": function}]})
        read = min(len(json.dumps(messages)) // 4, server.reads_at_most)
        usage = {"prompt_tokens": read, "completion_tokens": 10}
        self._send({}, choice.finish or ("tool_calls" if choice.calls else "stop"), usage)
        self.wfile.write(b"data: [DONE]\n\n")

    def _start(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def _send(self, delta, finish=None, usage=None):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
