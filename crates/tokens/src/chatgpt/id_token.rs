//! Validates an ID token: its signature, issuer, audience, expiry and nonce.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use escrow_store::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde_json::Value;

/// How far this machine's clock may be ahead.
const CLOCK_SKEW_SECONDS: i64 = 60;

pub(super) struct Expected<'a> {
    pub(super) issuer: &'a str,
    pub(super) client_id: &'a str,
    pub(super) nonce: &'a str,
}

pub(super) struct Identity {
    pub(super) subject: String,
    pub(super) email: Option<String>,
}

/// `keys` is the issuer's key set. An error completes the sentence "the ID token …".
pub(super) fn validate(
    token: &str,
    keys: &Value,
    expected: &Expected<'_>,
) -> Result<Identity, &'static str> {
    let claims = signed_claims(token, keys).ok_or("does not have the issuer's signature")?;
    let is_ours = |audience: &Value| *audience == expected.client_id;
    let has_audience = match &claims["aud"] {
        Value::Array(all) => all.iter().any(is_ours) && (all.len() == 1 || is_ours(&claims["azp"])),
        one => is_ours(one),
    };
    let earliest_expiry = Timestamp::now().0 / 1000 - CLOCK_SKEW_SECONDS;
    if claims["iss"].as_str().map(|it| it.trim_end_matches('/')) != Some(expected.issuer) {
        Err("is from another issuer")
    } else if !has_audience || claims.get("azp").is_some_and(|party| !is_ours(party)) {
        Err("is for another client")
    } else if claims["exp"].as_i64().is_none_or(|expiry| expiry < earliest_expiry) {
        Err("has expired, or this computer's clock is wrong")
    } else if claims["nonce"] != expected.nonce {
        Err("belongs to another sign-in")
    } else {
        let text = |name| claims[name].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        Ok(Identity { subject: text("sub").ok_or("names no account")?, email: text("email") })
    }
}

/// Only RS256 is taken, so a token cannot choose a weaker check for itself.
fn signed_claims(token: &str, keys: &Value) -> Option<Value> {
    let decode = |part: &str| URL_SAFE_NO_PAD.decode(part).ok();
    let json = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let (header, signature) = (json(header).filter(|it| it["alg"] == "RS256")?, decode(signature)?);
    let verifies = |key: &Value| {
        let (n, e) = (decode(key["n"].as_str()?)?, decode(key["e"].as_str()?)?);
        let key = RsaPublicKeyComponents { n, e };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, signed.as_bytes(), &signature).ok()
    };
    let is_named = |key: &&Value| header.get("kid").is_none_or(|id| *id == key["kid"]);
    keys["keys"].as_array()?.iter().filter(is_named).find_map(verifies)?;
    json(claims)
}
