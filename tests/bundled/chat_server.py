"""A chat endpoint on loopback, which does whatever the test says."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0f3a9c71d2"


def completion(content):
    return json.dumps({"id": "1", "choices": [{"index": 0, "message": {"role": "assistant", "content": content}}]})


def sends(body, status=200, **headers):
    def behave(handler):
        data = body if isinstance(body, bytes) else body.encode()
        handler.send_response(status)
        for name, value in {"content-length": len(data), **headers}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(data)

    return behave


def says(content):
    return sends(completion(content))


def stalls(handler):
    handler.server.closing.wait()


def hangs_up(handler):
    pass


def babbles(handler):
    handler.wfile.write(f"{KEY} is no status line\r\n\r\n".encode())


def streams(piece, pause_seconds):
    """Until the client leaves."""

    def behave(handler):
        handler.send_response(200)
        handler.end_headers()
        while not handler.server.closing.wait(pause_seconds):
            handler.wfile.write(piece)

    return behave


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, behave = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.behave
        self.server.requests.append({"path": self.path, "headers": self.headers, **body})
        with contextlib.suppress(ConnectionError):
            behave(self)

    def log_message(self, *words):
        pass


class ChatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.behave, self.closing = [], says("Well met."), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"REALM_CHAT_URL": self.url, "REALM_CHAT_MODEL": "bard", "REALM_CHAT_KEY": KEY, "no_proxy": "*"}
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def facts(self):
        return json.loads(self.requests[-1]["messages"][1]["content"])
