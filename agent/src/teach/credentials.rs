//! Tells from what a field is called whether it is for a secret.

/// These count only as whole words.
const WORDS: [&str; 23] = [
    "2fa", "ccv", "csc", "cvc", "cvv", "cvv2", "jwt", "mfa", "otp", "pass", "pat", "pin", "puk", "pw", "pwd", "seed",
    "senha", "sin", "ssn", "tan", "totp", "unlock", "wif",
];
/// These count anywhere in a name, from which all but letters and digits are taken out.
#[rustfmt::skip]
const PARTS: [&str; 56] = [
    "accesscode", "accesskey", "apikey", "authcode", "authenticationcode", "authenticator", "authorization", "backupcode",
    "bearer", "cardnumber", "ccnum", "cccsc", "confirmationcode", "credential", "creditcard", "digitcode", "logincode",
    "maidenname", "mnemonic", "onetime", "passcode", "passkey", "passphrase", "passwd", "password", "privatekey",
    "recoverycode", "recoveryphrase", "secret", "securityanswer", "securitycode", "smscode", "socialsecurity", "token",
    "twofactor", "verificationcode",
    "contraseña", "geheim", "hasło", "heslo", "kennwort", "lösenord", "motdepasse", "passwort", "salasana", "wachtwoord",
    "şifre", "пароль", "كلمةالمرور", "パスワード", "口令", "密码", "密碼", "验证码", "暗証番号", "비밀번호",
];

/// In lower case. `apiKey` is two.
fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for character in text.chars() {
        if !character.is_alphanumeric() || character.is_uppercase() && previous.is_lowercase() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphanumeric()) {
            word.extend(character.to_lowercase());
        }
        previous = character;
    }
    words.retain(|word| !word.is_empty());
    words
}

/// `text` is a field's name, label, placeholder or `autocomplete`.
pub(super) fn suggests_credential(text: &str) -> bool {
    let words = words(text);
    let joined = words.concat();
    words.iter().any(|word| WORDS.contains(&word.trim_end_matches(|last: char| last.is_ascii_digit())))
        || words.last().is_some_and(|last| last == "key")
        || PARTS.iter().any(|part| joined.contains(part))
}

/// Lower-case ASCII words joined by hyphens, as skills and secrets are named.
pub(super) fn slug(text: &str, max_length: usize, fallback: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<_> =
        text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let joined = words.join("-");
    Some(joined[..joined.len().min(max_length)].trim_end_matches('-'))
        .filter(|slug| !slug.is_empty())
        .unwrap_or(fallback)
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_other_fields() {
        let secret =
            ["API key", "userPIN2", "one-time-code", "section-a new-password", "Mot de passe :", "密码", "cc-csc"];
        assert!(secret.into_iter().all(suggests_credential));
        assert!(
            !["Shipping address", "Keywords", "Key contact", "Passenger", "User", "Postal code", "email"]
                .into_iter()
                .any(suggests_credential)
        );
    }
}
