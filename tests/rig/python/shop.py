"""A site on loopback with a login and a form of several pages. It prints its address, and then a line of JSON for
each thing that it is sent.
"""

import base64
import email
import json
import random
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

PASSWORD = "correct hörse 7!"
TWICE = "</button><button>"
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
    "/ticket": """<h1>New ticket</h1><form method=post action=/ticket>
        <p><label>Subject <input name=subject></label>
        <p><label>Country <select name=country><option>Chile<option>Japan<option>Kenya</select></label>
        <p>Copies<br><input name=copies value=1> <p><label>Due <input name=due type=date></label>
        <p style="margin-top: 500px"><label><input name=urgent type=checkbox> Urgent</label>
        <p><button>Send</button></form>""",
    "/secrets": """<style>input, output { color: #f0f; caret-color: black; font: bold 20px sans-serif }</style>
        <body oninput="if (event.target.id === 'echoed') document.title = echo.value = event.target.value">
        <p><label>Word <input type=password id=echoed></label> <output id=echo></output>
        <p><label>Phrase <input type=password id=phrase></label>
        <button onclick="phrase.type = phrase.type === 'text' ? 'password' : 'text'">Reveal</button>
        <p><label>Digits <input autocomplete=one-time-code></label>
        <label>Fresh <input autocomplete=new-password></label>
        <p><label>API key <input></label> <input aria-label=Hinted placeholder="Your PIN">
        <p><label>Named <input name=client_secret></label> <label>Note <input></label>
        <p><label>First <input oninput="if (value.length === 3) next.focus()"></label> <input type=password id=next>
        <p><iframe id=frame height=60></iframe>
        <script>frame.src = `http://localhost:${location.port}/framed`</script>""",
    "/people": """<script>const tell = (what) => fetch('/report', {method: 'POST', body: 'did=' + encodeURI(what)})
        let page = 1; const next = () => setTimeout(() => heading.textContent = 'Part ' + ++page, 700)</script>
        <h1 id=heading>Part 1</h1><p><button onclick="tell(page); next()">Next</button>
        <p><label>Count <input id=count value=10></label> <label>Notes <textarea id=notes></textarea></label>
        <p><label>Land <select id=land></select></label>
        <script>for (let number = 0; number < 200; number++) land.add(new Option('Land ' + number))</script>
        <table><tr><td>Ada<td>Paused<td><button onclick="tell('Ada')">Remove</button><tr><td height=1200>
        <tr><td>Bob<td>Paused<td><button onclick="confirm(location.search || 'Remove 1?')
        && tell([count.value, notes.value, land.value])">Remove</button></table>""",
    "/framed": '<input aria-label=Framed autocomplete=one-time-code style="color: #f0f; caret-color: black">',
    "/terms": "<h1>Terms</h1><p>All <b>sales</b> are final.</p>",
    "/thanks": "<h1>Thank you</h1><a href=/receipt>Download the receipt</a>",
    "/private": "<h1>Private</h1>",
    "/tricky": """<script>const tell = (what) => fetch('/report', {method: 'POST', body: 'did=' + what})</script>
        <p style="width: 20ch; font: 16px/2 monospace">Please read the
        <a href="javascript:void tell('link')">use of it</a>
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
    "/repeat": """<input type=password id=field aria-label=Password>
        <button onclick="alert(`Wrong: ${field.value}${'!'.repeat(20000)}`)">Check</button>""",
    "/ask": """<button onclick="fetch('/report', {method: 'POST', body: 'name=' + prompt('Your name?')})">Ask</button>
        <button onclick="open('/terms', '', 'width=400,height=300')">Pop up</button>""",
}


settings = {"slow": "0", "after_login": "/order", "send": "Send"}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body="", **headers):
        time.sleep(random.random() * float(settings["slow"]))
        body = body.replace("<button>Send</button>", "<button>{}</button>".format(settings["send"]).replace("|", TWICE))
        self.send_response(status)
        for name, value in {"Content_Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        basic = "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
        self.path, _, query = self.path.partition("?")
        if self.path == "/settings":
            settings.update(parse_qsl(query))
            self.answer(200)
        elif self.path == "/order" and "session=ada" not in self.headers.get("Cookie", ""):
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
        elif self.path == "/ticket":
            print(json.dumps(dict(parse_qsl(body.decode()))), flush=True)
            self.answer(303, Location="/thanks")
        elif dict(parse_qsl(body.decode())) == {"user": "ada", "password": PASSWORD}:
            self.answer(303, Location=settings["after_login"], Set_Cookie="session=ada; HttpOnly")
        else:
            print(json.dumps(dict(parse_qsl(body.decode()))), flush=True)
            self.answer(403, "Refused")

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
