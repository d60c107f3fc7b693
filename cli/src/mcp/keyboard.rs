//! The tools for the keyboard.

use framewire_engine::Input;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    acting::{Done, Step, Then, act},
    chords::Chord,
    failure::{Outcome, invalid},
    schema::within,
    tools::{Answer, Context},
};

const LONGEST_TEXT: usize = 20_000;
/// In characters. A step of a long text is answered well within its time.
const TEXT_PIECE: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Type {
    /// At most 20,000 characters.
    text: String,
    #[serde(flatten)]
    then: Then,
}

pub(super) async fn type_text(context: Context, Type { text, then }: Type) -> Outcome<Answer<Done>> {
    let characters: Vec<_> = text.replace("\r\n", "\n").chars().collect();
    if !(1..=LONGEST_TEXT).contains(&characters.len()) {
        return Err(invalid(
            format!("A text has 1 to {LONGEST_TEXT} characters."),
            "Type it in parts, or write it to a file.",
        ));
    } else if let Some(other) =
        characters.iter().find(|character| character.is_control() && !"\n\r\t".contains(**character))
    {
        return Err(invalid(format!("{other:?} cannot be typed."), "Press keys with computer_key."));
    }
    let steps =
        characters.chunks(TEXT_PIECE).map(|piece| Step::Send(Input::Text { text: piece.iter().collect() })).collect();
    act(context, Default::default(), then, format!("Typed {} characters.", characters.len()), |_| Ok(steps)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// Such as `Enter`, `ArrowDown`, `F5` or `ctrl+shift+t`. Spaces part several.
    keys: String,
    #[serde(flatten)]
    then: Then,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Key {
    #[serde(flatten)]
    keys: Keys,
    /// How many times: 1 by default, and at most 100.
    repeat: Option<u32>,
}

async fn press_keys(
    context: Context,
    Keys { keys, then }: Keys,
    motions: &[bool],
    times: u32,
    verb: &str,
) -> Outcome<Answer<Done>> {
    let chords = Chord::parse_all(&keys)?;
    let once: Vec<_> =
        chords.iter().flat_map(|chord| motions.iter().flat_map(|&is_down| chord.inputs(is_down))).collect();
    if once.len() * times as usize > 2000 {
        return Err(invalid("That is over 1,000 keys.", "Press them in several calls."));
    }
    let steps = (0..times).flat_map(|_| once.clone()).map(Step::Send).collect();
    act(context, Default::default(), then, format!("{verb} {keys}."), |_| Ok(steps)).await
}

pub(super) async fn key(context: Context, Key { keys, repeat }: Key) -> Outcome<Answer<Done>> {
    press_keys(context, keys, &[true, false], within("repeat", repeat, 1, 1..=100)?, "Pressed").await
}

pub(super) async fn key_down(context: Context, keys: Keys) -> Outcome<Answer<Done>> {
    press_keys(context, keys, &[true], 1, "Holding").await
}

pub(super) async fn key_up(context: Context, keys: Keys) -> Outcome<Answer<Done>> {
    press_keys(context, keys, &[false], 1, "Let go of").await
}
