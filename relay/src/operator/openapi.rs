//! The HTTP API's operations, and their OpenAPI description. Both come from the commands' own options.

use clap::{Arg, ArgAction, Command, Subcommand};
use serde_json::{Map, Value, json};

use super::command::StateCommand;

pub(super) struct Operation {
    pub(super) method: &'static str,
    pub(super) command: &'static str,
    /// The options that it takes, if not all of the command's.
    only: Option<&'static [&'static str]>,
    /// The answer's fields, each with its JSON type. A `?` marks one that may be null.
    answer: &'static str,
}

const fn operation(
    method: &'static str,
    command: &'static str,
    only: Option<&'static [&'static str]>,
    answer: &'static str,
) -> Operation {
    Operation { method, command, only, answer }
}

const STATUS: &str = "paused:boolean rate:integer bandwidth:integer? highest_preset:string sent_this_month:integer \
    monthly_budget:integer? warning:string? relays:array nodes:array";
const USAGE: &str =
    "month:string sent:integer received:integer projected:integer? monthly_budget:integer? warning:string? rows:array";
const LIMITS: &str = "running:boolean limits:array";

/// A GET changes nothing.
pub(super) static OPERATIONS: [Operation; 10] = [
    operation("GET", "status", None, STATUS),
    operation("GET", "usage", None, USAGE),
    operation("GET", "audit", None, "entries:array has_earlier:boolean"),
    operation("GET", "limit", Some(&[]), LIMITS),
    operation("GET", "recordings", Some(&["node", "label"]), "recordings:array"),
    operation("POST", "token", None, "link:string token:string id:string expires:integer"),
    operation("POST", "limit", None, LIMITS),
    operation("POST", "pause", None, "running:boolean all:boolean nodes:array"),
    operation("POST", "revoke", None, "running:boolean revoked:boolean cut:integer"),
    operation("POST", "recordings", Some(&["node", "delete"]), "deleted:array"),
];

pub(super) fn commands() -> Command {
    StateCommand::augment_subcommands(Command::new("api").no_binary_name(true))
}

pub(super) fn is_flag(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::SetTrue)
}

fn schema_of(option: &Arg) -> Value {
    let choices: Vec<_> = option.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    let one =
        if choices.is_empty() { json!({ "type": "string" }) } else { json!({ "type": "string", "enum": choices }) };
    let mut schema = match option.get_action() {
        ArgAction::SetTrue => json!({ "type": "boolean" }),
        ArgAction::Append => json!({ "type": "array", "items": one }),
        _ => one,
    };
    schema["description"] = option.get_help().map(ToString::to_string).into();
    schema
}

impl Operation {
    pub(super) fn options(&self, commands: &Command) -> Vec<Arg> {
        let all = commands.find_subcommand(self.command).into_iter().flat_map(Command::get_arguments);
        all.filter(|option| self.only.is_none_or(|only| only.contains(&option.get_id().as_str()))).cloned().collect()
    }

    fn answer_schema(&self) -> Value {
        let fields = self.answer.split_whitespace().chain(["warnings:array"]).filter_map(|field| field.split_once(':'));
        let schema = |kind: &str| match kind.strip_suffix('?') {
            Some(kind) => json!({ "type": [kind, "null"] }),
            None => json!({ "type": kind }),
        };
        let properties: Map<_, _> = fields.map(|(name, kind)| (name.into(), schema(kind))).collect();
        json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties })
    }

    fn describe(&self, commands: &Command) -> Value {
        let content = |schema| json!({ "application/json": { "schema": schema } });
        let problem = content(json!({ "$ref": "#/components/schemas/Problem" }));
        let about = commands.find_subcommand(self.command).and_then(Command::get_about).map(ToString::to_string);
        let mut description = json!({
            "operationId": format!("{}_{}", self.method.to_lowercase(), self.command),
            "summary": about,
            "responses": {
                "200": { "description": "What the command prints with --json", "content": content(self.answer_schema()) },
                "default": { "description": "Why it was not done", "content": problem },
            },
        });
        let options = self.options(commands);
        let options = options.iter().map(|option| (option.get_id().to_string(), schema_of(option)));
        if self.method == "GET" {
            description["parameters"] =
                options.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })).collect();
        } else {
            let properties: Map<_, _> = options.collect();
            let schema = json!({ "type": "object", "properties": properties, "additionalProperties": false });
            description["requestBody"] = json!({ "required": true, "content": content(schema) });
        }
        description
    }
}

pub(super) fn description() -> Value {
    let commands = commands();
    let mut paths = json!({});
    for operation in &OPERATIONS {
        paths[format!("/api/{}", operation.command)][operation.method.to_lowercase()] = operation.describe(&commands);
    }
    let text = json!({ "type": "string" });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "framewire-relay", "version": env!("CARGO_PKG_VERSION") },
        // Relative, since a reverse proxy may put a path in front.
        "servers": [{ "url": ".." }],
        "security": [{ "operator": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "operator": { "type": "http", "scheme": "bearer", "description": "From `framewire-relay token --role operator`" },
            },
            "schemas": {
                "Problem": {
                    "type": "object",
                    "required": ["code", "message", "hint"],
                    "properties": { "code": text, "message": text, "hint": text },
                },
            },
        },
    })
}
