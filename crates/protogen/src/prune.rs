//! Cuts a descriptor set down to an allow-list.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use prost_types::field_descriptor_proto::Type;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    FileDescriptorSet, OneofDescriptorProto,
};

use crate::allow::AllowList;

/// Keeps the listed messages and fields, the enums and map entries that they use, and no comment.
pub fn prune(upstream: FileDescriptorSet, allowed: &AllowList) -> Result<FileDescriptorSet> {
    let kept = Kept::resolve(&upstream, allowed)?;
    let mut files: Vec<_> = upstream.file.iter().filter_map(|file| kept.file(file)).collect();
    let names: BTreeSet<_> = files.iter().map(|file| file.name().to_owned()).collect();
    for file in &mut files {
        file.dependency.retain(|import| names.contains(import));
    }
    Ok(FileDescriptorSet { file: files })
}

struct Kept {
    messages: BTreeMap<String, BTreeSet<String>>,
    enums: BTreeSet<String>,
}

impl Kept {
    fn resolve(upstream: &FileDescriptorSet, allowed: &AllowList) -> Result<Self> {
        let mut index = BTreeMap::new();
        for file in &upstream.file {
            index_messages(&format!(".{}", file.package()), &file.message_type, &mut index);
        }
        let mut kept = Self { messages: allowed.0.clone(), enums: BTreeSet::new() };
        for (name, fields) in &allowed.0 {
            let message = index.get(name).with_context(|| format!("no message is named {name}"))?;
            for wanted in fields {
                let field = (message.field.iter().find(|field| field.name() == wanted))
                    .with_context(|| format!("{name} has no field {wanted}"))?;
                kept.follow(field, &index).with_context(|| format!("in {name}.{wanted}"))?;
            }
        }
        Ok(kept)
    }

    fn follow(&mut self, field: &FieldDescriptorProto, index: &Index) -> Result<()> {
        let target = field.type_name();
        if field.r#type() == Type::Enum {
            self.enums.insert(target.to_owned());
        } else if let Some(entry) = index.get(target).filter(|message| is_map_entry(message)) {
            self.messages.insert(target.to_owned(), ["key".into(), "value".into()].into());
            entry.field.iter().try_for_each(|field| self.follow(field, index))?;
        } else if field.r#type() == Type::Message {
            ensure!(self.messages.contains_key(target), "{target} is not listed");
        }
        Ok(())
    }

    fn file(&self, file: &FileDescriptorProto) -> Option<FileDescriptorProto> {
        let scope = format!(".{}", file.package());
        let (message_type, enum_type) = self.types(&scope, &file.message_type, &file.enum_type);
        (!message_type.is_empty() || !enum_type.is_empty()).then(|| FileDescriptorProto {
            name: file.name.clone(),
            package: file.package.clone(),
            dependency: file.dependency.clone(),
            syntax: file.syntax.clone(),
            message_type,
            enum_type,
            ..Default::default()
        })
    }

    fn types(
        &self,
        scope: &str,
        messages: &[DescriptorProto],
        enums: &[EnumDescriptorProto],
    ) -> (Vec<DescriptorProto>, Vec<EnumDescriptorProto>) {
        let messages = messages.iter().filter_map(|message| self.message(scope, message));
        let enums =
            enums.iter().filter(|it| self.enums.contains(&format!("{scope}.{}", it.name())));
        (messages.collect(), enums.cloned().collect())
    }

    /// An unlisted message stays, without fields, if a type inside it is kept.
    fn message(&self, scope: &str, message: &DescriptorProto) -> Option<DescriptorProto> {
        let name = format!("{scope}.{}", message.name());
        let (nested_type, enum_type) = self.types(&name, &message.nested_type, &message.enum_type);
        let wanted = self.messages.get(&name);
        if wanted.is_none() && nested_type.is_empty() && enum_type.is_empty() {
            return None;
        }
        let mut field = message.field.clone();
        field.retain(|field| wanted.is_some_and(|wanted| wanted.contains(field.name())));
        let used: BTreeSet<i32> = field.iter().filter_map(|field| field.oneof_index).collect();
        for index in field.iter_mut().filter_map(|field| field.oneof_index.as_mut()) {
            *index = used.range(..*index).count() as i32;
        }
        let oneof = |&index: &i32| OneofDescriptorProto {
            name: message.oneof_decl[index as usize].name.clone(),
            options: None,
        };
        Some(DescriptorProto {
            name: message.name.clone(),
            field,
            nested_type,
            enum_type,
            oneof_decl: used.iter().map(oneof).collect(),
            options: message.options.clone().filter(|options| options.map_entry()),
            ..Default::default()
        })
    }
}

type Index<'a> = BTreeMap<String, &'a DescriptorProto>;

fn index_messages<'a>(scope: &str, messages: &'a [DescriptorProto], index: &mut Index<'a>) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        index_messages(&name, &message.nested_type, index);
        index.insert(name, message);
    }
}

fn is_map_entry(message: &DescriptorProto) -> bool {
    message.options.as_ref().is_some_and(|options| options.map_entry())
}
