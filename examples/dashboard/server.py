"""A wall of a group's desktops, from an origin of its own. It signs the tokens, so the page never holds a lasting one.

It has no sign-in, and so listens on loopback alone. Yours decides in `do_POST` who may see which node.
"""

import argparse
import json
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jwt

HERE = Path(__file__).parent
FILES = {
    "/": ("text/html", HERE / "index.html"),
    "/wall.css": ("text/css", HERE / "wall.css"),
    "/wall.js": ("text/javascript", HERE / "wall.js"),
    "/framewire-view.js": ("text/javascript", HERE / "node_modules/framewire-view/index.js"),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--relay", required=True, type=lambda url: url.rstrip("/"), help="as in https://relay.example")
parser.add_argument("--group", required=True, help="the group whose nodes are shown")
parser.add_argument("--key", required=True, type=argparse.FileType(), help="an Ed25519 private key, in PEM")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--seconds", type=int, default=60, help="how long a token lasts")
options = parser.parse_args()
KEY = options.key.read()
POLICY = (
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; worker-src blob:; img-src 'self' data:; "
    f"connect-src 'self' https://{urllib.parse.urlsplit(options.relay).netloc} "
    f"{options.relay}/ {options.relay.replace('http', 'ws', 1)}/"
)


def mint(**claims: str) -> str:
    return jwt.encode({"jti": uuid.uuid4().hex, "exp": time.time() + options.seconds, **claims}, KEY, algorithm="EdDSA")


def node_names() -> list[str]:
    headers = {"Authorization": f"Bearer {mint(role='viewer', group=options.group)}"}
    request = urllib.request.Request(f"{options.relay}/g/{options.group}/nodes", headers=headers)
    with urllib.request.urlopen(request, timeout=10) as response:
        return [node["name"] for node in json.load(response)["nodes"]]


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: HTTPStatus, body: str, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        if self.path not in FILES:
            return self.answer(HTTPStatus.NOT_FOUND, "There is no such file.")
        kind, path = FILES[self.path]
        self.answer(HTTPStatus.OK, path.read_text(encoding="utf-8"), kind)

    def do_POST(self) -> None:
        # Another site's page must not get a token, even one whose name leads to this machine.
        if urllib.parse.urlsplit(self.headers.get("Origin", "")).hostname not in ("localhost", "127.0.0.1"):
            return self.answer(HTTPStatus.UNAUTHORIZED, "Only this page may ask.")
        try:
            names = node_names()
        except urllib.error.HTTPError as error:
            return self.answer(HTTPStatus.BAD_GATEWAY, f"the relay said {error.code}; is this key in its trusted_keys?")
        except OSError as error:
            return self.answer(HTTPStatus.BAD_GATEWAY, f"the relay does not answer ({error})")
        node = self.path.removeprefix("/token/")
        if self.path == "/nodes":
            links = {name: f"{options.relay}/n/{name}" for name in names}
            self.answer(HTTPStatus.OK, json.dumps(links), "application/json")
        elif node in names:
            self.answer(HTTPStatus.OK, mint(role="controller", node=node, sub="dashboard"))
        else:
            self.answer(HTTPStatus.UNAUTHORIZED, "That node is not in the group.")


if not FILES["/framewire-view.js"][1].exists():
    parser.error(f"install the element first: npm install --prefix {HERE} framewire-view-VERSION.tgz")
with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
    print(f"http://localhost:{server.server_port}/", flush=True)
    server.serve_forever()
