//! Typing text and pressing keys.

use framewire_engine::{Button, Input, builtin::DesktopCall};

use super::{
    input::{AfterInput, InputOutput},
    pointer::{Click, click_steps},
};
use crate::{
    computer::Computer,
    error::{Applied, Error, Result},
    geometry::{Coordinates, Target},
    keys::Chord,
    limits::check_range,
    session::{Permission, Step},
};

/// In characters.
const MAX_TEXT_LENGTH: usize = 20_000;
/// In characters. The node types a chunk of this length well within the timeout of one batch.
const TEXT_CHUNK_LENGTH: usize = 200;
/// Presses and releases in one call.
const MAX_KEY_EVENTS: usize = 2000;

/// The request of [`Computer::type_text`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeText {
    /// 1 to 20,000 characters. The only control characters allowed are tabs and line endings, which press Enter.
    pub text: String,
    /// A control to click first, as in [`Target::Element`].
    pub element: Option<String>,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl TypeText {
    /// Types `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), element: None, after: AfterInput::default() }
    }

    /// The characters that are typed, in which CR LF is one.
    pub(crate) fn characters(&self) -> Vec<char> {
        self.text.replace("\r\n", "\n").chars().collect()
    }
}

/// The request of [`Computer::type_secret`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeSecret {
    /// As in the node's `--secret NAME=FILE`.
    pub name: String,
    /// A control to click first, as in [`Target::Element`].
    pub element: Option<String>,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl TypeSecret {
    /// Types the secret into the password field that has the focus.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), element: None, after: AfterInput::default() }
    }
}

/// The request of [`Computer::key`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PressKeys {
    /// A key or a chord, such as `Enter`, `ArrowDown`, `F5` or `ctrl+shift+t`, or several that are separated by spaces.
    pub keys: String,
    /// How many times: 1 by default, and at most 100.
    pub repeat: u32,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl PressKeys {
    /// Presses `keys` once.
    pub fn new(keys: impl Into<String>) -> Self {
        Self { keys: keys.into(), repeat: 1, after: AfterInput::default() }
    }
}

/// The request of [`Computer::key_down`] and [`Computer::key_up`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HoldKeys {
    /// Spelled as in [`PressKeys::keys`].
    pub keys: String,
    /// Whether to take a screenshot afterwards.
    pub after: AfterInput,
}

impl HoldKeys {
    /// Holds or releases `keys`.
    pub fn new(keys: impl Into<String>) -> Self {
        Self { keys: keys.into(), after: AfterInput::default() }
    }
}

impl Computer {
    /// Types any Unicode text into what has the focus.
    pub async fn type_text(&self, request: TypeText) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let characters = request.characters();
        if !(1..=MAX_TEXT_LENGTH).contains(&characters.len()) {
            let hint = "Type it in parts, or write it to a file.";
            return Err(Error::invalid(format!("A text has 1 to {MAX_TEXT_LENGTH} characters."), hint));
        }
        let is_untypable = |character: &&char| character.is_control() && !"\n\r\t".contains(**character);
        if let Some(character) = characters.iter().find(is_untypable) {
            return Err(Error::invalid(format!("{character:?} cannot be typed."), "Press keys with computer_key."));
        }
        let chunks = characters.chunks(TEXT_CHUNK_LENGTH).map(|chunk| Input::Text { text: chunk.iter().collect() });
        let plan = |pixels: Vec<_>| {
            let clicks = pixels.len() as u32;
            click_steps(pixels, Button::Left, clicks).into_iter().chain(chunks.map(Step::Send)).collect()
        };
        self.send_input(request.element.map(Target::Element).as_slice(), Coordinates::default(), request.after, plan)
            .await
    }

    /// Has the node type one of its secrets in place of a password field's text. The value never leaves the node.
    pub async fn type_secret(&self, request: TypeSecret) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        request.after.check()?;
        if let Some(element) = request.element {
            self.click(Click::new(Target::Element(element))).await?;
        }
        self.session.operate(DesktopCall::TypeSecret { name: request.name }, &self.cancellation).await?;
        self.screenshot_when_still(request.after).await.map_err(|error| error.with_applied(Applied::Yes))
    }

    /// Presses and releases a key or a chord.
    pub async fn key(&self, request: PressKeys) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        check_range("repeat", request.repeat, 1..=100)?;
        let tap = |chord: &Chord| [chord.press(), chord.release()].concat();
        self.send_chords(&request.keys, tap, request.repeat, request.after).await
    }

    /// Presses keys, and holds them until [`Self::key_up`].
    pub async fn key_down(&self, request: HoldKeys) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        self.send_chords(&request.keys, Chord::press, 1, request.after).await
    }

    /// Releases keys.
    pub async fn key_up(&self, request: HoldKeys) -> Result<InputOutput, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        self.send_chords(&request.keys, Chord::release, 1, request.after).await
    }

    async fn send_chords(
        &self,
        keys: &str,
        to_inputs: fn(&Chord) -> Vec<Input>,
        repeat: u32,
        after: AfterInput,
    ) -> Result<InputOutput> {
        let inputs: Vec<_> = Chord::parse_sequence(keys)?.iter().flat_map(to_inputs).collect();
        if inputs.len() * repeat as usize > MAX_KEY_EVENTS {
            return Err(Error::invalid("That is over 1,000 keys.", "Press them in several calls."));
        }
        let steps = (0..repeat).flat_map(|_| inputs.clone()).map(Step::Send).collect();
        self.send_input(&[], Coordinates::default(), after, |_| steps).await
    }
}
