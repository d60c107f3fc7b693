"""A program that copies and pastes. Each line on stdin is a request in JSON, and is answered by one on stdout.

An object of types and their texts is copied. A type alone is pasted. The text of image/png is in Base64.
"""

import base64
import json
import sys

import gi

gi.require_version("Gdk", "3.0")
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, GLib, Gtk  # noqa: E402

owner = Gtk.Invisible()
offered = {}


def on_get(_widget, selection, _info, _time):
    kind = selection.get_target()
    text = offered[kind.name()]
    selection.set(kind, 8, base64.b64decode(text) if kind.name() == "image/png" else text.encode())


def copy(contents):
    offered.clear()
    offered.update(contents)
    Gtk.selection_clear_targets(owner, Gdk.SELECTION_CLIPBOARD)
    for kind in contents:
        Gtk.selection_add_target(owner, Gdk.SELECTION_CLIPBOARD, Gdk.Atom.intern(kind, False), 0)
    Gtk.selection_owner_set(owner, Gdk.SELECTION_CLIPBOARD, Gdk.CURRENT_TIME)
    Gdk.Display.get_default().sync()


def paste(kind):
    selection = Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD).wait_for_contents(Gdk.Atom.intern(kind, False))
    data = selection.get_data() if selection else b""
    return (base64.b64encode(data) if kind == "image/png" else data).decode()


def on_line(*_):
    request = json.loads(sys.stdin.readline())
    print(json.dumps(paste(request) if isinstance(request, str) else copy(request)), flush=True)
    return True


owner.connect("selection-get", on_get)
GLib.io_add_watch(sys.stdin.fileno(), GLib.PRIORITY_DEFAULT, GLib.IO_IN, on_line)
Gtk.main()
