//! Schemas that every host accepts, and lenient parsing of arguments as models really write them.

use framewire_engine::quoted;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Error, Result};

pub(super) type Object = Map<String, Value>;

/// The schema of `T` without references, lists of types or Rust's formats, which some hosts reject.
pub(super) fn of<T: JsonSchema>() -> Object {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().as_object().cloned().unwrap_or_default();
    schema.remove("description");
    schema.entry("properties").or_insert(Object::new().into());
    schema
}

fn simplify(schema: &mut Schema) {
    for keyword in ["format", "title", "$schema"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types[0].clone());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}

/// One schema for a result `T` and an error `E`, since hosts validate errors against the output schema too.
pub(super) fn of_either<T: JsonSchema, E: JsonSchema>() -> Object {
    let mut schema = of::<T>();
    schema.remove("required");
    if let Some(Value::Object(properties)) = schema.get_mut("properties")
        && let Some(Value::Object(error_properties)) = of::<E>().remove("properties")
    {
        properties.extend(error_properties);
    }
    schema
}

pub(super) fn parse_arguments<T: DeserializeOwned>(mut arguments: Object, schema: &Object) -> Result<T> {
    let properties = &schema["properties"];
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in &mut arguments {
        let Some(property) = properties.get(name) else {
            let known: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
            return Err(Error::invalid(
                format!("There is no argument {}.", quoted(name)),
                format!("It takes: {}.", known.join(", ")),
            ));
        };
        coerce(value, property["type"].as_str().unwrap_or_default());
        if property.get("enum").is_some()
            && let Some(word) = value.as_str()
        {
            *value = word.trim().to_lowercase().into();
        }
    }
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let message = format!("The arguments cannot be read: {:.300}.", error.to_string());
        Error::invalid(message, "See the tool's input schema.")
    })
}

/// Models quote numbers and whole objects, write `2.0` for 2, and give one word for a list of one.
fn coerce(value: &mut Value, expected_type: &str) {
    if expected_type != "string"
        && let Some(parsed) = value.as_str().and_then(|text| serde_json::from_str(text).ok())
    {
        *value = parsed;
    }
    match (expected_type, &*value) {
        ("integer", Value::Number(number)) => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15) {
                *value = (whole as i64).into();
            }
        }
        ("array", Value::String(_)) => *value = vec![value.take()].into(),
        ("string", Value::Number(number)) => *value = number.to_string().into(),
        _ => {}
    }
}
