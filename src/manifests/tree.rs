//! A YAML document with its line numbers, and its meaning as JSON.

use std::rc::Rc;

use serde_json::Value;

use autofission_core::fission::key_case::{field_name, is_open_map};

/// Aliases share their target, so a tree is small even where its expansion is not.
#[derive(Debug)]
pub struct Tree {
    pub line: usize,
    pub node: Node,
    /// Of its expansion: about its bytes as JSON, and its levels.
    pub size: usize,
    pub depth: usize,
}

#[derive(Debug)]
pub enum Node {
    Plain(String),
    Quoted(String),
    List(Vec<Rc<Tree>>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Rc<Tree>,
}

/// Their keys are the user's, and their values are text.
const TEXT_MAPS: [&str; 5] = ["labels", "annotations", "nodeSelector", "matchLabels", "data"];

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Anything,
    Text,
    Label,
}

impl Tree {
    pub fn new(line: usize, node: Node) -> Self {
        let (size, depth) = match &node {
            Node::Plain(text) | Node::Quoted(text) => (text.len(), 0),
            Node::List(items) => measure(items.iter().map(|item| (0, item))),
            Node::Map(entries) => {
                measure(entries.iter().map(|entry| (entry.key.len(), &entry.value)))
            }
        };
        Self { line, node, size: size.saturating_add(8), depth }
    }

    pub fn entries(&self) -> &[Entry] {
        if let Node::Map(entries) = &self.node { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.key.eq_ignore_ascii_case(key)).map(|e| &*e.value)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.node {
            Node::Plain(text) if is_null(text) => None,
            Node::Plain(text) | Node::Quoted(text) => Some(text),
            _ => None,
        }
    }

    /// The line of the deepest part of a path such as `spec.containers[0].name` that exists.
    pub fn line_of(&self, path: &str) -> Option<usize> {
        let path = path.trim_start_matches('.');
        if let Node::List(items) = &self.node {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            let item = items.get(index.parse::<usize>().ok()?)?;
            return Some(item.line_of(rest).unwrap_or(item.line));
        }
        let starts_path = |entry: &&Entry| {
            let Some((start, rest)) = path.split_at_checked(entry.key.len()) else { return false };
            let ends_a_segment = rest.is_empty() || rest.starts_with(['.', '[']);
            ends_a_segment && start.eq_ignore_ascii_case(&entry.key)
        };
        // A key may hold dots itself, so the longest that fits is meant.
        let entry =
            self.entries().iter().filter(starts_path).rev().max_by_key(|entry| entry.key.len())?;
        Some(entry.value.line_of(&path[entry.key.len()..]).unwrap_or(entry.line))
    }

    /// `fission spec apply` reads the fields of its kinds in any case, and real spec files rely on it.
    pub fn to_json(&self, of_fission: bool) -> Value {
        self.json(Expect::Anything, of_fission, 0)
    }

    fn json(&self, expect: Expect, of_fission: bool, depth: usize) -> Value {
        let member = |Entry { key, value, .. }: &Entry| {
            let key = if of_fission { field_name(key) } else { key };
            let expect =
                if expect == Expect::Label { expect } else { expected_under(key, value, depth) };
            (key.to_owned(), value.json(expect, of_fission && !is_open_map(key), depth + 1))
        };
        match &self.node {
            Node::Quoted(text) => text.as_str().into(),
            Node::Plain(text) => resolve(text, expect),
            Node::List(items) => {
                items.iter().map(|item| item.json(expect, of_fission, depth + 1)).collect()
            }
            Node::Map(entries) => {
                entries.iter().filter(|e| e.key != "managedFields").map(member).collect()
            }
        }
    }
}

/// What type the value of a key has in Kubernetes' and Fission's objects.
fn expected_under(key: &str, value: &Tree, depth: usize) -> Expect {
    if TEXT_MAPS.contains(&key) {
        return Expect::Label;
    }
    let is_text = match key {
        "name" | "namespace" | "namespaces" | "uid" | "key" | "values" | "resourceVersion" => true,
        // Only a PriorityClass has a value that is a number.
        "value" => depth > 0,
        "status" => value.text().is_some(),
        _ => key.ends_with("Name"),
    };
    if is_text { Expect::Text } else { Expect::Anything }
}

fn measure<'a>(children: impl Iterator<Item = (usize, &'a Rc<Tree>)>) -> (usize, usize) {
    children.fold((0, 1), |(size, depth), (extra, child)| {
        (child.size.saturating_add(extra).saturating_add(size), depth.max(child.depth + 1))
    })
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// Kubernetes' tools read YAML 1.1, and Fission's turns a bare value into text where it needs text.
fn resolve(text: &str, expect: Expect) -> Value {
    if is_null(text) {
        return Value::Null;
    }
    let boolean = match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    };
    match (expect, boolean) {
        (Expect::Anything, Some(boolean)) => boolean.into(),
        (Expect::Label, Some(boolean)) => boolean.to_string().into(),
        // Any other number can only be a quantity, which is more exact as text.
        (Expect::Anything, None) => integer(text).map_or_else(|| text.into(), Value::from),
        _ => text.into(),
    }
}

fn integer(text: &str) -> Option<i64> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+') {
        return None;
    }
    let digits = text.replace('_', "");
    match digits.split_once('.') {
        Some((whole, zeros)) => {
            whole.parse().ok().filter(|_| zeros.bytes().all(|digit| digit == b'0'))
        }
        None => match digits.as_bytes() {
            [b'0', b'x', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
            [b'0', _, ..] => i64::from_str_radix(&digits, 8).or_else(|_| digits.parse()).ok(),
            _ => digits.parse().ok(),
        },
    }
}
