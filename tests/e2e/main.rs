//! The built binaries and the engine, against real X servers, GStreamer, QUIC and browsers.

#![cfg(target_os = "linux")]

mod admission;
mod agents;
mod browsers;
mod capture;
mod cluster;
mod commands;
mod computers;
mod conformance;
mod control;
mod durability;
mod embedding;
mod encoders;
mod fleet;
mod lanes;
mod limits;
mod links;
mod lossy_links;
mod misbehaving;
mod monitors;
mod operating;
mod partial;
mod pipewire;
mod presets;
mod privacy;
mod processes;
mod prometheus;
mod proxies;
mod recording;
mod self_test;
mod skills;
mod sound;
mod stored_formats;
mod support;
mod tabs;
mod vnc;
mod wayland;
mod window;
mod wlroots;
