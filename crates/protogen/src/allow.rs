//! The list of messages and fields to keep.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

/// Field names by the full name of their message, which starts with a dot as in descriptors.
#[derive(Debug)]
pub struct AllowList(pub BTreeMap<String, BTreeSet<String>>);

impl AllowList {
    /// Reads the format that the head of `messages.txt` describes.
    pub fn parse(text: &str) -> Result<Self> {
        let mut messages = BTreeMap::<_, BTreeSet<_>>::new();
        let mut package = "";
        let mut message = String::new();
        for word in
            text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
        {
            if let Some(name) = word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                package = name;
                message.clear();
            } else if let Some(name) = word.strip_suffix(':') {
                message = format!(".{package}.{name}");
                let earlier = messages.insert(message.clone(), BTreeSet::new());
                ensure!(earlier.is_none(), "{message} is listed twice");
            } else {
                (messages.get_mut(&message))
                    .with_context(|| format!("the field {word} follows no message"))?
                    .insert(word.to_owned());
            }
        }
        Ok(Self(messages))
    }
}
