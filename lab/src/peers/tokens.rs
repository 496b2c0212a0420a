//! JSON Web Tokens, signed with ES256.

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

pub(super) struct Signer(EcdsaKeyPair);

impl Signer {
    pub fn new() -> Result<Self> {
        let random = SystemRandom::new();
        let document = EcdsaKeyPair::generate_pkcs8(&ES256, &random);
        let document = document.map_err(|_| anyhow!("cannot make a signing key"))?;
        let key = EcdsaKeyPair::from_pkcs8(&ES256, document.as_ref(), &random);
        key.map(Self).map_err(|error| anyhow!("cannot make a signing key: {error}"))
    }

    pub fn key_set(&self) -> Value {
        // An uncompressed point: one byte that says so, then both coordinates.
        let (x, y) = self.0.public_key().as_ref()[1..].split_at(32);
        let (x, y) = (BASE64.encode(x), BASE64.encode(y));
        json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "x": x, "y": y}]})
    }

    pub fn sign(&self, claims: &Value) -> Result<String> {
        let head = BASE64.encode(r#"{"alg":"ES256","typ":"JWT"}"#);
        let signed = format!("{head}.{}", BASE64.encode(claims.to_string()));
        let signature = self.0.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = signature.map_err(|_| anyhow!("cannot sign a token"))?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }
}
