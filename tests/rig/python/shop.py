"""A site on loopback with a login and a form of several pages. It prints its address, and then a line of JSON for
each thing that it is sent.
"""

import base64
import email
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

PASSWORD = "correct hörse 7!"
PAGES = {
    "/login": """<h1>Sign in</h1><form method=post action=/login>
        <p><label>User <input name=user></label><p><label>Password <input name=password type=password></label>
        <p><button>Sign in</button></form>""",
    "/order": """<h1>Your order</h1><form method=post action=/order enctype=multipart/form-data
        onsubmit="return confirm('Send the order?')">
        <p><label>Country <select name=country><option>Chile<option>Japan<option>Kenya</select></label>
        <p><label>Delivery <input name=delivery type=date></label>
        <p><label>Drawing <input name=drawing type=file></label>
        <p><a href=/terms target=_blank>Read the terms</a>
        <p style="margin-top: 900px"><label><input name=agreed type=checkbox> I agree</label>
        <p><button>Send</button></form>""",
    "/terms": "<h1>Terms</h1><p>All <b>sales</b> are final.</p>",
    "/thanks": "<h1>Thank you</h1><a href=/receipt>Download the receipt</a>",
    "/private": "<h1>Private</h1>",
    "/tricky": """<script>const tell = (what) => fetch('/report', {method: 'POST', body: 'did=' + what})</script>
        <p style="width: 20ch; font: 16px/2 monospace">Please read the <a href="javascript:void tell('link')">use of it</a>
        <p><span draggable=true role=button ondragstart="event.dataTransfer.setData('text', 'x')">Card</span>
        <span role=button style="margin: 300px" ondragover="return false" ondrop="tell('drop')">Bin</span>
        <p><label><input type=checkbox style="position: absolute" onchange="tell('tick')"
        ><span style="position: relative; padding: 4px 40px; background: gold">Styled</span></label>
        <p><button onclick="document.title = prompt('Title?', 'suggested'); onbeforeunload = () => true">Rename</button>
        <p><iframe id=frame></iframe><script>frame.src = `http://localhost:${location.port}/upload`</script>
        <button style="position: fixed; bottom: 20px" onclick="tell('save')">Save</button>
        <div style="position: fixed; inset: auto 0 0; height: 80px; background: tan" onclick="this.remove()">
        We use cookies</div>""",
    "/upload": """<input type=file aria-label=Attachment
        onchange="fetch('/report', {method: 'POST', body: 'did=' + files[0].name})">""",
    "/ask": """<button onclick="fetch('/report', {method: 'POST', body: 'name=' + prompt('Your name?')})">Ask</button>
        <button onclick="open('/terms', '', 'width=400,height=300')">Pop up</button>""",
}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body="", **headers):
        self.send_response(status)
        for name, value in {"Content_Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        basic = "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
        if self.path == "/order" and "session=ada" not in self.headers.get("Cookie", ""):
            self.answer(303, Location="/login")
        elif self.path == "/private" and self.headers["Authorization"] != basic:
            self.answer(401, WWW_Authenticate='Basic realm="staff"')
        elif self.path == "/receipt":
            self.answer(200, "Paid.", Content_Disposition="attachment; filename=receipt.txt", Content_Type="text/plain")
        elif self.path in PAGES:
            self.answer(200, f"<!doctype html><title>{self.path[1:]}</title>{PAGES[self.path]}")
        else:
            self.answer(404, "Not found")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/order":
            parts = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
            fields = {part.get_param("name", header="Content-Disposition"): part for part in parts.get_payload()}
            print(json.dumps({name: part.get_payload() for name, part in fields.items()}), flush=True)
            self.answer(303, Location="/thanks")
        elif dict(parse_qsl(body.decode())) == {"user": "ada", "password": PASSWORD}:
            self.answer(303, Location="/order", Set_Cookie="session=ada; HttpOnly")
        else:
            print(json.dumps(dict(parse_qsl(body.decode()))), flush=True)
            self.answer(403, "Refused")

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
