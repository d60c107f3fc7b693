//! The supervisor's answers, for people.

use std::time::Duration;

use framewire_command::{
    printable,
    table::{format_time, table},
    units::Volume,
};
use serde_json::Value;

fn string(value: &Value) -> String {
    printable(value.as_str().unwrap_or_default())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn time(seconds: &Value) -> String {
    humantime::format_duration(Duration::from_secs(seconds.as_f64().unwrap_or_default() as u64)).to_string()
}

fn row(computer: &Value) -> [String; 6] {
    let state = match computer["kept_until"].as_u64() {
        Some(until) => format!("deleted, kept until {}", format_time(until)),
        None => string(&computer["state"]),
    };
    let megabytes = |key: &str| Volume(computer[key].as_u64().map(|bytes| bytes.next_multiple_of(1_000_000)));
    let cap = &computer["settings"]["max_awake_seconds"];
    let cap = if cap.is_null() { String::new() } else { format!(" of {}", time(cap)) };
    let wakers = computer["awake_seconds_by"].as_object().into_iter().flatten();
    [
        string(&computer["name"]),
        state,
        format!("{} of {}", megabytes("disk_used"), megabytes("disk_quota")),
        string(&computer["home"]).replace("this-host-only", "on this host only"),
        time(&computer["awake_seconds"]) + &cap,
        wakers.map(|(waker, seconds)| format!("{} {}", printable(waker), time(seconds))).collect::<Vec<_>>().join(", "),
    ]
}

fn command_text(command: &Value) -> String {
    let outcome =
        command["exit_code"].as_i64().map_or_else(|| string(&command["stage"]), |code| format!("exit {code}"));
    let started = format_time(command["time"].as_u64().unwrap_or_default());
    let output = command["output"].as_str().unwrap_or_default().lines().map(|line| format!("\n  {}", printable(line)));
    format!(
        "\n\n{started}, {}, {outcome}\n$ {}{}",
        string(&command["by"]),
        string(&command["command"]),
        output.collect::<String>()
    )
}

pub(super) fn text(answer: &Value) -> String {
    if let Some(expires) = answer["expires"].as_u64() {
        let [name, watch, control, agent] =
            ["name", "watch_url", "control_url", "agent_url"].map(|key| string(&answer[key]));
        return format!(
            "The links to {name}, good until {}.\nTo watch:\n  {watch}\nTo take control:\n  {control}\nFor its agent, as FRAMEWIRE_LINK:\n  {agent}",
            format_time(expires)
        );
    }
    let listed = items(&answer["computers"]).chain(items(&answer["deleted"]));
    let rows: Vec<_> = listed.chain(answer.get("name").map(|_| answer)).map(row).collect();
    if rows.is_empty() {
        return "There is no computer yet. Make one: framewire computer create NAME".into();
    }
    let heading = ["NAME", "STATE", "DISK", "HOME", "AWAKE THIS MONTH", "WOKEN BY"];
    table(heading, rows).trim_end().to_owned() + &items(&answer["commands"]).map(command_text).collect::<String>()
}
