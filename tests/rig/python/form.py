"""A GTK form that prints its state as a line of JSON at each change.

Usage: form.py X Y WIDTH HEIGHT, which is the monitor to fill. `tests/rig/src/form.rs` knows where its parts are.
"""

import json
import sys

import gi

gi.require_version("Gdk", "3.0")
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, Gtk  # noqa: E402

state = dict(active=False, size=None, text="", checked=False, slider=0, scrolled=0, selected=None, pad=[], down=[])


def report(**changes):
    state.update(changes)
    print(json.dumps(state), flush=True)


def place(widget, x, y, width, height):
    widget.set_size_request(width, height)
    fixed.put(widget, x, y)
    return widget


def scrolling(widget):
    frame = Gtk.ScrolledWindow(kinetic_scrolling=False)
    frame.add(widget)
    return frame


def on_pad(_, event):
    kinds = {Gdk.EventType.BUTTON_PRESS: "down", Gdk.EventType.BUTTON_RELEASE: "up"}
    report(pad=state["pad"] + [f"{kinds.get(event.type, 'double')} {int(event.button)} {int(event.x)},{int(event.y)}"])
    return True


def on_key(_, event):
    down = [key for key in state["down"] if key != event.hardware_keycode]
    report(down=down + [event.hardware_keycode] * (event.type == Gdk.EventType.KEY_PRESS))


window, fixed, text, items = Gtk.Window(), Gtk.Fixed(), Gtk.TextView(wrap_mode=Gtk.WrapMode.CHAR), Gtk.ListBox()
Gtk.Settings.get_default().set_property("gtk-cursor-blink", False)
place(scrolling(text), 0, 0, 400, 180)
text.get_buffer().connect("changed", lambda buffer: report(text=buffer.props.text))
box = place(Gtk.CheckButton(label="Agreed"), 420, 10, 200, 40)
box.connect("toggled", lambda _: report(checked=box.get_active()))
slider = place(Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, 0, 100, 1), 0, 200, 400, 40)
slider.set_draw_value(False)
slider.connect("value-changed", lambda _: report(slider=round(slider.get_value())))
for number in range(100):
    row = Gtk.ListBoxRow(height_request=30)
    row.add(Gtk.Label(label=f"Item {number}"))
    items.add(row)
items.connect("row-selected", lambda _, row: report(selected=row and row.get_index()))
offset = place(scrolling(items), 420, 60, 200, 300).get_vadjustment()
offset.connect("value-changed", lambda _: report(scrolled=round(offset.get_value())))
pad = place(Gtk.DrawingArea(), 0, 260, 400, 140)
pad.add_events(Gdk.EventMask.BUTTON_PRESS_MASK | Gdk.EventMask.BUTTON_RELEASE_MASK)
for signal in ["press", "release"]:
    pad.connect(f"button-{signal}-event", on_pad)
    window.connect(f"key-{signal}-event", on_key)
window.connect("notify::is-active", lambda *_: report(active=window.is_active()))
window.connect("size-allocate", lambda _, area: report(size=[area.width, area.height]))
window.add(fixed)
left, top, *size = map(int, sys.argv[1:])
display = window.get_display()
if "wayland" in display.get_name():
    origins = [display.get_monitor(number).get_geometry().x for number in range(display.get_n_monitors())]
    window.fullscreen_on_monitor(window.get_screen(), origins.index(left))
else:
    window.set_decorated(False)
    window.set_default_size(*size)
    window.move(left, top)
window.show_all()
text.grab_focus()
Gtk.main()
