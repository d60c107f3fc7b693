//! Schemas that every host takes, and arguments as models really write them.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::failure::{Outcome, Report, invalid};

pub(super) type Object = Map<String, Value>;

/// Some hosts take neither references, nor lists of types, nor Rust's formats.
pub(super) fn of<T: JsonSchema>() -> Object {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        ["format", "title", "$schema"].into_iter().for_each(|keyword| _ = schema.remove(keyword));
        if let Some(Value::Array(kinds)) = schema.get("type") {
            schema.insert("type".into(), kinds[0].clone());
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if schema.get("default").is_some_and(Value::is_null) {
            schema.remove("default");
        }
    });
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).with_transform(plain);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().as_object().cloned().unwrap_or_default();
    schema.remove("description");
    schema.entry("properties").or_insert(Object::new().into());
    schema
}

/// Hosts hold an error's result to it too.
pub(super) fn of_result<T: JsonSchema>() -> Object {
    let (mut schema, failure) = (of::<T>(), of::<Report<'_>>());
    schema.remove("required");
    if let (Some(Value::Object(ours)), Some(Value::Object(theirs))) =
        (schema.get_mut("properties"), failure.get("properties"))
    {
        ours.extend(theirs.clone());
    }
    schema
}

/// The schemas say that what is not there is left out.
pub(super) fn without_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(without_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(without_nulls),
        _ => {}
    }
}

/// Models quote numbers and whole objects, write `2.0` for 2, and give one word for a list of one.
fn as_meant(value: &mut Value, kind: &str) {
    if kind != "string"
        && let Some(parsed) = value.as_str().and_then(|text| serde_json::from_str(text).ok())
    {
        *value = parsed;
    }
    match (kind, &*value) {
        ("integer", Value::Number(number)) => {
            let whole = number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15);
            whole.into_iter().for_each(|whole| *value = (whole as i64).into());
        }
        ("array", Value::String(_)) => *value = vec![value.take()].into(),
        ("string", Value::Number(number)) => *value = number.to_string().into(),
        _ => {}
    }
}

pub(super) fn read<T: DeserializeOwned>(mut arguments: Object, schema: &Object) -> Outcome<T> {
    let (properties, hint) = (&schema["properties"], "See the tool's input schema.");
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in &mut arguments {
        let Some(property) = properties.get(name) else {
            let known: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
            return Err(invalid(
                format!("There is no argument {:?}.", name.chars().take(40).collect::<String>()),
                format!("It takes: {}.", known.join(", ")),
            ));
        };
        as_meant(value, property["type"].as_str().unwrap_or_default());
        if let (Some(_), Some(word)) = (property.get("enum"), value.as_str()) {
            *value = word.trim().to_lowercase().into();
        }
    }
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| invalid(format!("The arguments cannot be read: {:.300}.", error.to_string()), hint))
}

/// A value within its limits, or its default.
pub(super) fn within(
    name: &str,
    value: Option<u32>,
    usual: u32,
    limits: std::ops::RangeInclusive<u32>,
) -> Outcome<u32> {
    let (value, hint) = (value.unwrap_or(usual), format!("Give {} to {}.", limits.start(), limits.end()));
    if limits.contains(&value) { Ok(value) } else { Err(invalid(format!("{name} cannot be {value}."), hint)) }
}
