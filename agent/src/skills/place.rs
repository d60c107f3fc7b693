//! The window or page of a step, and whether another is the same.

use std::fmt;

use framewire_engine::builtin;
use serde::{Deserialize, Serialize};

/// Stands in the place of a secret.
pub(crate) const REMOVED: &str = "[removed]";

/// What is empty matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) program: String,
    pub(crate) title: String,
    pub(crate) page: String,
}

/// The scheme with the host, and the path.
fn split_address(address: &str) -> (&str, &str) {
    let address = address.split(['?', '#']).next().unwrap_or_default();
    match address.find("://") {
        Some(scheme) => address.split_at(address[scheme + 3..].find('/').map_or(address.len(), |at| scheme + 3 + at)),
        None => (address.split(':').next().unwrap_or_default(), ""),
    }
}

/// A part with a number, a secret or a parameter in it can differ from run to run.
fn is_alike(taught: &str, seen: &str, examples: &[&str]) -> bool {
    let has_digit = |text: &str| text.contains(|character: char| character.is_ascii_digit());
    taught == seen
        || has_digit(taught) && has_digit(seen)
        || taught.contains(REMOVED)
        || examples.iter().any(|example| taught.to_lowercase().contains(&example.to_lowercase()))
}

/// Whether two texts differ only in numbers, secrets and parameters.
pub(crate) fn reads_alike(taught: &str, seen: &str, examples: &[&str]) -> bool {
    let without_digits = |text: &str| text.to_lowercase().replace(|character: char| character.is_ascii_digit(), "");
    let pattern =
        examples.iter().fold(taught.to_lowercase(), |text, example| text.replace(&example.to_lowercase(), REMOVED));
    let (pattern, seen) = (without_digits(&pattern), without_digits(seen));
    match pattern.split(REMOVED).collect::<Vec<_>>()[..] {
        [start, ref middle @ .., end] => {
            let inner = seen.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
            inner.and_then(|inner| middle.iter().try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
        }
        _ => pattern == seen,
    }
}

impl From<builtin::Place> for Place {
    fn from(builtin::Place { title, program, page, .. }: builtin::Place) -> Self {
        Self { program, title, page }
    }
}

impl Place {
    /// The site, or else the program.
    pub(crate) fn site(&self) -> &str {
        if self.page.is_empty() { &self.program } else { split_address(&self.page).0 }
    }

    /// `examples` are the values that the parameters were taught with.
    pub(crate) fn matches(&self, seen: &Self, examples: &[&str]) -> bool {
        if !self.page.is_empty() {
            let [taught, now] = [self, seen].map(|place| split_address(&place.page).1.trim_end_matches('/').split('/'));
            return self.site() == seen.site()
                && taught.clone().count() == now.clone().count()
                && taught.zip(now).all(|(taught, now)| is_alike(taught, now, examples));
        }
        // A title such as `*Notes - Editor` starts with the open document.
        let [taught, now] =
            [self, seen].map(|place| place.title.rsplit(" - ").next().unwrap_or_default().trim_matches(['*', ' ']));
        (self.program.is_empty() || self.program == seen.program)
            && (taught.is_empty() || reads_alike(taught, now, examples))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { page, .. } if !page.is_empty() => {
                write!(f, "the page {:.200}", page.split(['?', '#']).next().unwrap_or_default())
            }
            Self { title, .. } if !title.is_empty() => write!(f, "the window {title:?}"),
            Self { program, .. } if !program.is_empty() => write!(f, "a window of {program}"),
            _ => f.write_str("the desktop"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_matches_on_its_own_site_with_other_numbers_and_parameters() {
        let page = |address: &str| Place { page: address.into(), ..Place::default() };
        let taught = page("https://shop.example/users/ada/orders/17?q=");
        assert!(taught.matches(&page("https://shop.example/users/bob/orders/4/?q=1#top"), &["Ada"]));
        for other in [
            "https://shop.example.net/users/ada/orders/17",
            "https://shop.example/users/ada/carts/17",
            "https://shop.example/users/ada/orders",
            "",
        ] {
            assert!(!taught.matches(&page(other), &["Ada"]), "{other}");
        }
    }
}
