//! No text is a good token unless it is signed; and whatever a trusted backend signs is claims or an error.

#![no_main]

use std::{sync::LazyLock, time::Duration};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::*;
use framewire_protocol::{Claims, LinkSeries, Permissions, Role, TokenKey, TrustedKey};

static BACKEND: LazyLock<Ed25519KeyPair> = LazyLock::new(|| Ed25519KeyPair::from_seed_unchecked(&[1; 32]).unwrap());
static KEY: LazyLock<TokenKey> = LazyLock::new(|| {
    let own = Ed25519KeyPair::from_seed_unchecked(&[2; 32]).unwrap();
    let mut key = TokenKey::from_pkcs8(own.to_pkcs8v1().unwrap().as_ref()).unwrap();
    let prefix = BASE64_STANDARD.decode("MCowBQYDK2VwAyEA").unwrap();
    key.trusted.push(TrustedKey::from_spki(&[&prefix, BACKEND.public_key().as_ref()].concat()).unwrap());
    key
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    assert!(KEY.verify(&text).is_err());
    _ = Claims::unverified(&text);

    let (header, payload) = text.split_once('\n').unwrap_or((r#"{"alg":"EdDSA"}"#, &text));
    let signed = [header, payload].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(BACKEND.sign(signed.as_bytes())));
    let Ok(claims) = KEY.admit(&token, |_| true, Role::Viewer, 1_800_000_000) else { return };
    let series = LinkSeries { id: String::new(), role: Role::Viewer, scopes: Vec::new(), needs_admission: false };
    let link = claims.derived(&series, Permissions::default(), Duration::MAX);
    assert!(!claims.is_derived() && link.expires <= claims.expires);
    if let Ok(renewed) = KEY.sign(&claims.renewed(1_800_000_000)) {
        assert_eq!(KEY.verify(&renewed).unwrap().id, claims.id);
    }
});
