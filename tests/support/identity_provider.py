"""An OpenID Connect provider on loopback, which vouches for whoever `claims` describes."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "isowarp", "only-for-the-tests-and-long-enough-to-sign"


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.token_claims, self.challenges, self.is_down = {}, {}, {}, False
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        asked = dict(parse_qsl(address.query))
        if provider.is_down:
            self.answer(503)
        elif address.path == "/authorization":
            provider.challenges[code := secrets.token_hex()] = asked["code_challenge"]
            self.answer(302, Location=f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")
        elif address.path == "/userinfo":
            self.answer(200, provider.claims)
        else:
            endpoints = {
                f"{name}_endpoint": f"{provider.issuer}/{name}" for name in ("authorization", "token", "userinfo")
            }
            self.answer(200, {"issuer": provider.issuer, "jwks_uri": f"{provider.issuer}/keys", **endpoints})

    def do_POST(self):
        provider, asked = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(asked["code_verifier"].encode()).digest()).decode().rstrip("=")
        if provider.challenges.pop(asked["code"], None) != proof or asked["client_secret"] != CLIENT_SECRET:
            return self.answer(400, {"error": "invalid_grant"})
        claims = {
            "iss": provider.issuer,
            "aud": CLIENT_ID,
            "sub": provider.claims["sub"],
            "exp": int(time.time()) + 600,
        }
        id_token = jwt.encode(claims | provider.token_claims, CLIENT_SECRET)
        return self.answer(200, {"access_token": "access", "token_type": "Bearer", "id_token": id_token})

    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
