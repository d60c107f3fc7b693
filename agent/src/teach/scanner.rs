//! Removes secrets from text.
//!
//! Rule sets for source code look for a key after its variable's name, which a typed value lacks. So these rules go by a
//! token's own shape.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::credentials::suggests_credential;
use crate::skills::REMOVED;

/// How providers' keys start. At least `MIN_KEY_LENGTH` more characters follow.
#[rustfmt::skip]
const KEY_PREFIXES: [&str; 36] = [
    "AGE-SECRET-KEY-", "AIza", "AKIA", "ASIA", "EAAC", "GOCSPX-", "SG.", "dapi", "dckr_pat_", "dop_v1_", "eyJ", "ghp_", "gho_",
    "ghr_", "ghs_", "ghu_", "github_pat_", "glpat-", "gsk_", "hf_", "hvs.", "lin_api_", "npm_", "pypi-", "rk_live_",
    "rk_test_", "shpat_", "sk-", "sk_live_", "sk_test_", "sq0", "whsec_", "xai-", "xapp-", "xox", "ya29.",
];
const MIN_KEY_LENGTH: usize = 12;
/// In characters. A secret of just this length is removed only where it is a whole word.
const MIN_LEARNED_LENGTH: usize = 3;
const MAX_LEARNED: usize = 1000;

/// The secrets that were typed, which pages repeat in titles and messages.
#[derive(Default)]
pub(super) struct Scanner(Vec<String>);

impl Scanner {
    pub(super) fn learn(&mut self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.chars().count() >= MIN_LEARNED_LENGTH);
        for line in lines.take(MAX_LEARNED.saturating_sub(self.0.len())) {
            self.0.push(line.into());
        }
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes secrets, and the query values and fragments of addresses.
    pub(super) fn scrub(&self, text: &str) -> String {
        self.remove_secrets(&strip_addresses(text))
    }

    pub(super) fn remove_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            if secret.chars().count() == MIN_LEARNED_LENGTH && secret.chars().all(char::is_alphanumeric) {
                for word in runs(&text, char::is_alphanumeric).into_iter().rev() {
                    if text[word.clone()] == *secret {
                        text.replace_range(word, REMOVED);
                    }
                }
                continue;
            }
            text = text.replace(secret, REMOVED);
            let decoded = percent_decode_str(&text).decode_utf8_lossy().into_owned();
            if let Some(form) = [decoded.replace('+', " "), decoded].into_iter().find(|form| form.contains(secret)) {
                text = form.replace(secret, REMOVED);
            }
        }
        if let Some(start) = text.find("-----BEGIN").filter(|_| text.contains("PRIVATE KEY")) {
            text.replace_range(start.., REMOVED);
        }
        for find in [assigned_secrets, keys, card_numbers] {
            for range in find(&text).into_iter().rev() {
                text.replace_range(range, REMOVED);
            }
        }
        text
    }
}

/// The longest runs of such characters.
fn runs(text: &str, is_part: impl Fn(char) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, character) in text.char_indices().filter(|&(_, character)| is_part(character)) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += character.len_utf8(),
            _ => runs.push(at..at + character.len_utf8()),
        }
    }
    runs
}

fn is_address(word: &str) -> bool {
    let (start, rest) = word.split_at(word.find(['/', '?', '#']).unwrap_or(word.len()));
    let is_host = start.trim_end_matches('.').contains(['.', ':']) || start == "localhost";
    word.contains("://")
        || is_host && rest.trim_end_matches(['?', '#']).contains(['?', '#', ';'])
        || word.split_once('?').is_some_and(|(_, query)| query.contains('='))
}

/// Keeps the names in a query, which tell a reviewer what is missing.
pub(super) fn strip_address(address: &str) -> String {
    if let Some(scheme) =
        ["data:", "javascript:"].into_iter().find(|scheme| address.trim_start().to_lowercase().starts_with(scheme))
    {
        return scheme.into();
    }
    let address = address.split('#').next().unwrap_or_default();
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let (scheme, rest) = path.split_at(path.find("://").map_or(0, |at| at + 3));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    // Java's sessions are in parameters of the path.
    let path = path.split(';').next().unwrap_or_default();
    let is_name = |name: &&str| {
        name.len() <= 40 && name.chars().all(|character| character.is_alphanumeric() || "_-.[]%".contains(character))
    };
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    // Base64 ends in equals signs.
    let names: Vec<_> =
        pairs.filter(|(_, value)| !value.starts_with('=')).map(|(name, _)| name).filter(is_name).collect();
    let query = if names.is_empty() { String::new() } else { format!("?{}=", names.join("=&")) };
    format!("{scheme}{host}{path}{query}")
}

pub(super) fn strip_addresses(text: &str) -> String {
    let mut stripped = text.to_owned();
    let words = runs(text, |character| !character.is_whitespace());
    // A browser takes spaces in a typed query.
    if words.first().is_some_and(|first| is_address(&text[first.clone()]) && text[first.clone()].contains(['?', '#']))
        && !text.contains('\n')
    {
        return strip_address(text);
    }
    for word in words.into_iter().rev().filter(|word| is_address(&text[word.clone()])) {
        stripped.replace_range(word.clone(), &strip_address(&text[word]));
    }
    stripped
}

/// The values in `password=VALUE` and `Bearer VALUE`.
fn assigned_secrets(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut previous = "";
    for run in runs(text, |character| !character.is_whitespace() && character != '&') {
        let word = &text[run.clone()];
        let assignment = word.split_once('=').filter(|(name, value)| suggests_credential(name) && !value.is_empty());
        if let Some((name, _)) = assignment {
            found.push(run.start + name.len() + 1..run.end);
        } else if previous == "Bearer" {
            found.push(run);
        }
        previous = word;
    }
    found
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weigh = |(index, digit): (usize, &u8)| {
        let value = u32::from(digit - b'0') << (index % 2);
        value / 10 + value % 10
    };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>().is_multiple_of(10)
}

/// Also where spaces or hyphens group the digits, and other numbers stand beside them.
fn card_numbers(text: &str) -> Vec<Range<usize>> {
    let groups = runs(text, |character| character.is_ascii_digit());
    let mut found: Vec<Range<usize>> = Vec::new();
    for (index, first) in groups.iter().enumerate() {
        let (mut digits, mut end) = (Vec::new(), first.start);
        for group in &groups[index..] {
            if !["", " ", "-"].contains(&&text[end..group.start]) || digits.len() > 19 {
                break;
            }
            digits.extend(text[group.clone()].bytes());
            end = group.end;
            if (13..=19).contains(&digits.len()) && (b'2'..=b'6').contains(&digits[0]) && passes_luhn(&digits) {
                match found.last_mut() {
                    Some(last) if last.end > first.start => last.end = last.end.max(end),
                    _ => found.push(first.start..end),
                }
            }
        }
    }
    found
}

/// Whether these letters and digits look like no words.
fn is_random(token: &str) -> bool {
    let count = |is_kind: fn(&u8) -> bool| token.bytes().filter(is_kind).count();
    let [digits, upper, lower] = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase].map(count);
    let is_change = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    };
    let changes = token.as_bytes().windows(2).filter(is_change).count();
    match token.len() {
        0..16 => false,
        16..20 => changes >= 6,
        length => digits > 0 && changes >= 3 || upper * 4 >= length && lower * 4 >= length,
    }
}

fn is_key(token: &str) -> bool {
    let has_prefix = |prefix: &&str| {
        let rest = token.strip_prefix(prefix).unwrap_or_default();
        rest.len() >= MIN_KEY_LENGTH
            && rest.contains(|character: char| character.is_ascii_digit() || character.is_ascii_uppercase())
    };
    let is_uuid = token.len() == 36 && token.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    KEY_PREFIXES.iter().any(has_prefix) || is_uuid || token.split(['.', '-', '_']).any(is_random)
}

/// Base64 has punctuation too, between pieces that are each too short to judge.
fn is_base64(run: &str) -> bool {
    let [upper, lower] =
        [u8::is_ascii_uppercase, u8::is_ascii_lowercase].map(|is_case| run.bytes().filter(is_case).count());
    run.len() >= 30 && upper.min(lower) * 6 >= run.len()
}

fn keys(text: &str) -> Vec<Range<usize>> {
    let is_in_token = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let mut found = Vec::new();
    for run in runs(text, |character| is_in_token(character) || "+/=".contains(character)) {
        if is_base64(&text[run.clone()]) && !text[run.clone()].contains('.') {
            found.push(run);
            continue;
        }
        let tokens = runs(&text[run.clone()], is_in_token)
            .into_iter()
            .map(|token| run.start + token.start..run.start + token.end);
        found.extend(tokens.filter(|token| is_key(&text[token.clone()]) || is_base64(&text[token.clone()])));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng, alphabet: &str, length: usize) -> String {
        (0..length).map(|_| alphabet.as_bytes()[rng.usize(..alphabet.len())] as char).collect()
    }

    #[test]
    fn keys_of_every_common_shape_are_removed_whole() {
        let (lower, digits) = ("abcdefghijklmnopqrstuvwxyz", "0123456789");
        let (base36, hex) = (lower.to_uppercase() + digits, format!("abcdef{digits}"));
        let base62 = format!("{base36}{lower}");
        let base64 = format!("{base62}+/");
        let shapes = [
            ("ghp_", &base62, 36),
            ("AKIA", &base36, 16),
            ("sk-ant-api03-", &base62, 90),
            ("", &hex, 32),
            ("", &base62, 32),
            ("", &base64, 40),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for (prefix, alphabet, length) in shapes.repeat(200) {
            let key = prefix.to_owned() + &random(&mut rng, alphabet, length);
            assert_eq!(Scanner::default().remove_secrets(&format!("Use {key} now")), "Use [removed] now", "{key}");
        }
    }

    #[test]
    fn addresses_cards_and_typed_secrets_are_scrubbed_and_words_are_not() {
        let mut scanner = Scanner::default();
        scanner.learn("pä ss&1");
        for (text, scrubbed) in [
            ("https://ada:pw@a.example/x;jsessionid=1?q=one two&flag&n=2#code", "https://a.example/x?q=&n="),
            ("See a.example/?t=1 and b.example#x", "See a.example/?t= and b.example"),
            ("a.example/reset/0f8fad5b-d9cb-469f-a165-70867728950e/form", "a.example/reset/[removed]/form"),
            ("Card 7 4111 1111-1111 1111 12", "Card 7 [removed] 12"),
            ("mysql --password=abc Bearer xyz", "mysql --password=[removed] Bearer [removed]"),
            ("key:\n-----BEGIN RSA PRIVATE KEY-----\nabc", "key:\n[removed]"),
            ("Hello pä ss&1, at /p%C3%A4+ss%261", "Hello [removed], at /[removed]"),
        ] {
            assert_eq!(scanner.scrub(text), scrubbed);
        }
        for plain in [
            "Send the order? Issue #12, C# and/or F#",
            "ada@example.org",
            "Node.js/Deno? Which is better",
            "https://docs.example/en/latest/getting-started/InstallationInstructions.html",
            "Order 4111 1111 1111 1112 of 2027-01-02, sk-hynix-annual-report",
            "Donaudampfschifffahrtsgesellschaft",
        ] {
            assert_eq!(scanner.scrub(plain), plain);
        }
    }

    #[test]
    fn any_text_can_be_scrubbed() {
        let pieces = [
            "é", "://", "?", "#", "=", "&", " ", "4111", "-", ".", "@", "/", "%", "Bearer", "pin", "sk-", "A1b", "\n",
            "密码",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        let mut scanner = Scanner::default();
        scanner.learn("é4111");
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(..16)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert!(!scanner.scrub(&text).contains("é4111"), "{text}");
        }
    }
}
