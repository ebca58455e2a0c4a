"""An OIDC issuer on loopback."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec


class Provider(ThreadingHTTPServer):
    """While `answering` is clear it stalls. `reply` is a status and a body to give in place of the keys."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.private, self.published, self.fetches, self.reply = {}, {}, 0, None
        self.answering = threading.Event()
        self.answering.set()
        self.add_key("first")
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def add_key(self, id, algorithm="ES256", key=None):
        key = key or ec.generate_private_key(ec.SECP256R1())
        self.private[id] = key, algorithm
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.published[id] = {**public, "kid": id, "alg": algorithm}

    def token(self, key="first", algorithm=None, kid=None, **claims):
        claims = {"iss": self.url, "aud": "game", "sub": "ann", "exp": int(time.time()) + 600, **claims}
        private, own = self.private[key]
        payload = json.dumps({name: value for name, value in claims.items() if value is not None}).encode()
        return jwt.PyJWS().encode(payload, private, algorithm or own, {"kid": kid or key})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, status = self.server, 200
        if self.path == "/keys":
            provider.fetches += 1
            provider.answering.wait()
            status, body = provider.reply or (200, json.dumps({"keys": list(provider.published.values())}).encode())
        else:
            body = json.dumps(provider.discovery).encode()
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
