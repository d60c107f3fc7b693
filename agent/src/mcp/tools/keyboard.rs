//! `computer_type`, `computer_key`, `computer_key_down` and `computer_key_up`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::common::{AfterInputArguments, InputResult, input_response};
use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    tools::keyboard::{HoldKeys, PressKeys, TypeSecret, TypeText},
};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct TypeArguments {
    /// At most 20,000 characters.
    text: Option<String>,
    /// In place of `text`: the name of a secret that the node holds. It replaces a password field's text.
    secret: Option<String>,
    /// An element to click first: its id, its whole name, or `role:name`.
    element: Option<String>,
    #[serde(flatten)]
    after: AfterInputArguments,
}

pub(in crate::mcp) async fn type_text(computer: Computer, arguments: TypeArguments) -> Result<Response<InputResult>> {
    let TypeArguments { text, secret, element, after } = arguments;
    match (text, secret) {
        (Some(text), None) => {
            let request = TypeText { text, element, after: after.into() };
            let summary = format!("Typed {} characters.", request.characters().len());
            Ok(input_response(summary, computer.type_text(request).await?))
        }
        (None, Some(name)) => {
            let summary = format!("Typed the secret {name}.");
            Ok(input_response(summary, computer.type_secret(TypeSecret { name, element, after: after.into() }).await?))
        }
        _ => Err(Error::invalid("It takes either `text` or `secret`.", "Give one of them.")),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct KeysArguments {
    /// Such as `Enter`, `ArrowDown`, `F5` or `ctrl+shift+t`. Spaces part several.
    keys: String,
    #[serde(flatten)]
    after: AfterInputArguments,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct PressArguments {
    #[serde(flatten)]
    keys: KeysArguments,
    /// How many times: 1 by default, and at most 100.
    repeat: Option<u32>,
}

pub(in crate::mcp) async fn key(computer: Computer, arguments: PressArguments) -> Result<Response<InputResult>> {
    let mut request = PressKeys::new(arguments.keys.keys);
    request.repeat = arguments.repeat.unwrap_or(request.repeat);
    request.after = arguments.keys.after.into();
    let summary = format!("Pressed {}.", request.keys);
    Ok(input_response(summary, computer.key(request).await?))
}

pub(in crate::mcp) async fn key_down(computer: Computer, arguments: KeysArguments) -> Result<Response<InputResult>> {
    let summary = format!("Holding {}.", arguments.keys);
    let request = HoldKeys { keys: arguments.keys, after: arguments.after.into() };
    Ok(input_response(summary, computer.key_down(request).await?))
}

pub(in crate::mcp) async fn key_up(computer: Computer, arguments: KeysArguments) -> Result<Response<InputResult>> {
    let summary = format!("Let go of {}.", arguments.keys);
    let request = HoldKeys { keys: arguments.keys, after: arguments.after.into() };
    Ok(input_response(summary, computer.key_up(request).await?))
}
