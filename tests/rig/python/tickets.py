"""A GTK program with a login and a form, which appends each ticket to `tickets` as a line of JSON and starts again.

`settings` in the working folder has the window's width and height, its delay in milliseconds, and its button's label.
"""

import json
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

PASSWORD = "correct hörse 7!"
window = Gtk.Window()


def show(title, build):
    """Shows a page after the delay. `build` gets the button's label, and returns the rows."""
    width, height, delay, label = Path("settings").read_text().split()

    def replace():
        grid = Gtk.Grid(row_spacing=8, column_spacing=8, margin=12)
        for row, (text, widget) in enumerate(build(label)):
            grid.attach(Gtk.Label(label=text), 0, row, 1, 1)
            grid.attach(widget, 1, row, 1, 1)
            widget.set_hexpand(True)
        for child in window.get_children():
            child.destroy()
        window.add(grid)
        window.set_title(title)
        window.resize(int(width), int(height))
        window.show_all()

    GLib.timeout_add(int(delay), replace)


def button(label, action):
    widget = Gtk.Button(label=label)
    widget.connect("clicked", lambda _: action())
    return widget


def login(_):
    user, password = Gtk.Entry(), Gtk.Entry(visibility=False)

    def sign_in():
        if password.get_text() == PASSWORD:
            show("New ticket", lambda label: form(user.get_text(), label))

    return [("User", user), ("Password", password), ("", button("Sign in", sign_in))]


def form(user, label):
    subject, country, urgent = Gtk.Entry(), Gtk.ComboBoxText(), Gtk.CheckButton(label="Urgent")
    for name in "Chile", "Japan", "Kenya":
        country.append_text(name)
    country.set_active(0)

    def send():
        ticket = dict(user=user, subject=subject.get_text(), country=country.get_active_text())
        ticket["urgent"] = urgent.get_active()
        with open("tickets", "a") as file:
            print(json.dumps(ticket), file=file)
        show("Sign in", login)

    return [("Subject", subject), ("Country", country), ("", urgent), ("", button(label, send))]


show("Sign in", login)
Gtk.main()
