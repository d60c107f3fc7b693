//! Random bearer secrets, such as those of the admin socket and the metrics.

use framewire_protocol::Fingerprint;

/// 256 random bits, as text.
pub fn generate() -> String {
    let mut bytes = [0; 32];
    // AWS-LC aborts rather than return without randomness.
    _ = framewire_transport::crypto().secure_random.fill(&mut bytes);
    Fingerprint::of(&bytes).to_string()
}

/// Compares hashes, so that the timing reveals nothing about the secret.
pub fn matches(presented: &str, secret: &str) -> bool {
    !secret.is_empty() && Fingerprint::of(presented.as_bytes()) == Fingerprint::of(secret.as_bytes())
}

/// The token in the value of an Authorization header. Empty if it has none.
pub fn bearer_token(authorization: Option<&str>) -> &str {
    let parts = authorization.and_then(|value| value.split_once(' '));
    parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim())
}

/// Of a token that a user chooses.
pub const MIN_LENGTH: usize = 16;
