"""A real server process, and clients for it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent.parent
WAIT_SECONDS = 20


class Server:
    """`anonymous`, `player` and `admin` are httpx clients."""

    def __init__(self, folder, admin_token=None, **options):
        self.folder, self.data = folder, folder / "data"
        environment = {name: value for name, value in os.environ.items() if name != "WORLDSTORE_ADMIN_TOKEN"}
        if admin_token:
            environment["WORLDSTORE_ADMIN_TOKEN"] = admin_token
        command = [sys.executable, "-m", "tests.server.launch", str(folder), json.dumps(options)]
        self._clients = []
        with (folder / "stderr").open("w") as stderr:
            self.process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=stderr)
        try:
            self.url = self.process.stdout.readline().decode().strip()
            assert self.url.startswith("http://127.0.0.1:"), self.log()
            self.port = int(self.url.rpartition(":")[2])
            self.admin_token = admin_token or (self.data / "admin.token").read_text().strip()
            self.anonymous = self.client(None)
            self.identity, self.token = self.anonymous.post("/v1/identity").json().values()
            self.player, self.admin = self.client(self.token), self.client(self.admin_token)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        for client in self._clients:
            client.close()

    def client(self, token):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP, and loading certificates is most of the time that making a client takes.
        client = httpx.Client(base_url=self.url, headers=headers, timeout=WAIT_SECONDS, trust_env=False, verify=False)
        self._clients.append(client)
        return client

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(WAIT_SECONDS)

    def log(self):
        return (self.folder / "stderr").read_text()

    def call(self, reducer, /, **arguments):
        response = self.player.post(f"/v1/call/{reducer}", json=arguments)
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def rows(self, sql, *params):
        response = self.admin.post("/v1/sql", json={"sql": sql, "params": params})
        assert response.status_code == 200, response.text
        return response.json()["rows"]

    def start(self, kind, **fields):
        response = self.admin.post("/v1/jobs", json={"kind": kind, **fields})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, id):
        return self.admin.get(f"/v1/jobs/{id}").json()

    def ended(self, id):
        wait_until(lambda: self.job(id)["state"] in ("done", "failed"))
        return self.job(id)

    def result(self, kind, **fields):
        job = self.ended(self.start(kind, **fields))
        assert job["state"] == "done", job
        return job["result"]

    def tx(self):
        return self.anonymous.get("/v1/health").json()["tx"]

    def metric(self, name):
        return float(re.search(rf"^{re.escape(name)} (.*)", self.anonymous.get("/metrics").text, re.MULTILINE)[1])

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), WAIT_SECONDS)

    def request_bytes(self, path, body=b"", headers="", token=None):
        head = f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token or self.token}\r\n{headers}"
        framing = "" if re.search("Content-Length|Transfer-Encoding", headers) else f"Content-Length: {len(body)}\r\n"
        return f"{head}{framing}\r\n".encode() + body

    def send(self, path, value, token=None):
        """A connection on which a POST has been sent, and its reply not yet read."""
        connection = self.connect()
        connection.sendall(self.request_bytes(path, json.dumps(value).encode(), token=token))
        return connection

    def exchange(self, request):
        with self.connect() as connection:
            connection.sendall(request)
            return read_reply(connection)

    @contextmanager
    def disk_held(self):
        (self.folder / "hold").touch()
        try:
            yield
        finally:
            (self.folder / "hold").unlink()


def read_reply(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(response.status, headers=response.getheaders(), content=response.read())


def last_reply(connection):
    with connection:
        return read_reply(connection)


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def failure(response):
    """The status and code of an error, whose shape is checked."""
    assert response.headers["content-type"] == "application/json"
    error = response.json()["error"]
    assert (
        {"code", "message", "hint"} <= error.keys() <= {"code", "message", "hint", "index", "failure_id", "traceback"}
    )
    assert error["message"]
    return response.status_code, error["code"]


def wait_until(condition):
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def transfer(id, amount=1, source=0, target=1):
    return {"id": id, "source": source, "target": target, "amount": amount}
