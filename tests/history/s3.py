"""A local S3 server."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

SECRET = "not-to-be-shown"


@contextmanager
def s3_server():
    """Gives a function from a path in its one bucket to the URI."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                try:
                    httpx.put(f"http://127.0.0.1:{port}/worlds", trust_env=False, timeout=30).raise_for_status()
                    break
                except httpx.ConnectError:
                    assert time.monotonic() < deadline and process.poll() is None
                    time.sleep(0.1)
            # With the region and the keys given, the client looks for them nowhere else.
            options = f"scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
            yield lambda path, bucket="worlds": f"s3://key:{SECRET}@{bucket}/{path}?{options}"
        finally:
            process.kill()
