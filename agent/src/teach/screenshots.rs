//! A demonstration's screenshots: of the active window alone, and with every text field blanked.

use base64::prelude::*;
use framewire_engine::{
    Rect, Size,
    builtin::{Bounds, Element},
    teaching::TeachingNode,
};

use super::{demonstration::MAX_SCREENSHOT_BYTES, scanner::Scanner, survey::Survey};
use crate::{
    image,
    skills::{Highlight, Step, is_text_field},
};

const MAX_SIZE: Size = Size::new(960, 720);
const BLANK: u32 = 0xC8_CC_D4;
/// In pixels, around what is blanked.
const MARGIN: i64 = 2;

#[derive(Default)]
pub(super) struct Screenshots {
    /// Each PNG in base64, and the texts that it shows.
    taken: Vec<(String, Vec<String>)>,
    /// The last one's controls, and the part of the desktop that it shows.
    last: Option<(Vec<(String, Bounds)>, Bounds)>,
}

/// Whether its pixels may show what a demonstration must not keep.
pub(super) fn shows_secret(element: &Element, scanner: &Scanner) -> bool {
    [&element.name, &element.value].into_iter().any(|text| text.contains("[secret ") || scanner.scrub(text) != *text)
}

/// `bounds` with a margin, within a picture of `area`.
fn rect_in(area: Bounds, bounds: Bounds) -> Rect {
    let axis = |at: i32, length: u32, origin: i32, most: u32| {
        let start = i64::from(at) - i64::from(origin);
        [start - MARGIN, start + i64::from(length) + MARGIN].map(|edge| edge.clamp(0, most.into()) as u32)
    };
    let ([left, right], [top, bottom]) =
        (axis(bounds.x, bounds.width, area.x, area.width), axis(bounds.y, bounds.height, area.y, area.height));
    Rect::new(left, top, right - left, bottom - top)
}

impl Screenshots {
    pub(super) fn count(&self) -> usize {
        self.taken.len()
    }

    /// Leaves out those that show what was typed as a secret only later.
    pub(super) fn finish(self, steps: &mut [Step], scanner: &Scanner) -> Vec<String> {
        let keep = |(png, texts): (String, Vec<String>)| {
            if texts.iter().all(|text| scanner.scrub(text) == *text) { png } else { String::new() }
        };
        let kept: Vec<_> = self.taken.into_iter().map(keep).collect();
        for step in steps {
            step.screenshot.take_if(|highlight| kept[highlight.number].is_empty());
        }
        kept
    }

    /// Steps share a screenshot for as long as the window's controls stay the same. `subject` is what the step acts on.
    pub(super) fn take(
        &mut self,
        node: &TeachingNode,
        survey: &Survey,
        scanner: &Scanner,
        subject: Bounds,
        may_take_new: bool,
    ) -> Option<Highlight> {
        let layout: Vec<_> = survey.elements.iter().map(|element| (element.name.clone(), element.bounds)).collect();
        if self.last.as_ref().is_none_or(|(last, _)| *last != layout) {
            let (mut picture, (x, y)) = may_take_new.then(|| node.capture(survey.window.bounds))??;
            let area = Bounds { x, y, width: picture.size().width, height: picture.size().height };
            let is_hidden = |element: &&Element| {
                is_text_field(element) || element.role == "terminal" || shows_secret(element, scanner)
            };
            let mut hidden: Vec<_> = survey.elements.iter().filter(is_hidden).map(|element| element.bounds).collect();
            if scanner.scrub(&survey.window.title) != survey.window.title {
                let top = survey.elements.iter().map(|element| element.bounds.y).min().unwrap_or(y);
                hidden.push(Bounds { height: top.abs_diff(y), ..area });
            }
            for rect in hidden.into_iter().map(|bounds| rect_in(area, bounds)).filter(|rect| !rect.is_empty()) {
                picture.fill(rect, BLANK);
            }
            let png = image::encode_capped(picture.view(), MAX_SIZE, MAX_SCREENSHOT_BYTES).ok()?;
            let shown =
                survey.elements.iter().filter(|element| !is_hidden(element)).map(|element| element.name.clone());
            self.taken.push((BASE64_STANDARD.encode(png.bytes), shown.collect()));
            self.last = Some((layout, area));
        }
        let &(_, area) = self.last.as_ref()?;
        let Rect { x, y, width, height } = rect_in(area, subject);
        let fractions = [(x, area.width), (y, area.height), (width, area.width), (height, area.height)];
        Some(Highlight {
            number: self.taken.len() - 1,
            area: fractions.map(|(part, whole)| part as f32 / whole as f32),
        })
    }
}
