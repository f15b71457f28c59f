//! Splits YAML or JSON into objects, within limits of depth and of expansion.

use std::{borrow::Cow, fmt::Write, rc::Rc};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::tree::{Entry, Node, Tree};
use autofission_core::{
    fission::excerpt,
    model::{HashMap, HashSet},
};

const MAX_DEPTH: usize = 100;
/// What the aliases of one file may add to it.
const ALIAS_MIB: usize = 8;
const MAX_ERRORS: usize = 20;

/// A line and a cause.
pub type ParseError = (usize, String);
/// Takes an object, and the kind that its list implies.
type Take<'a> = &'a mut dyn FnMut(Rc<Tree>, Option<&str>);
pub type Shortcut<'a> = &'a mut dyn FnMut(&str) -> bool;

/// `shortcut` is offered each item of a list in JSON, and returns whether it has taken it.
pub fn parse(text: &str, shortcut: Shortcut, take: Take) -> Vec<ParseError> {
    let mut errors = Vec::new();
    let mut alias_budget = ALIAS_MIB << 20;
    let (mut lines_before, mut counted) = (0, 0);
    let json = json_values(text, shortcut);
    let is_json = json.is_some();
    for part in json.unwrap_or_else(|| vec![text]) {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        lines_before += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count();
        counted = start;
        let part = if is_json { json_as_yaml(part) } else { part.into() };
        let parser = Parser::new_from_str(&part);
        let anchors = HashMap::default();
        let mut reader =
            Reader { parser, anchors, lines_before, line: 1, alias_budget, take: &mut *take };
        while let Err(error) = reader.documents() {
            errors.push(error);
            if errors.len() >= MAX_ERRORS || !reader.recover() {
                break;
            }
        }
        alias_budget = reader.alias_budget;
    }
    errors
}

/// JSON values may follow each other with no `---`, as `jq` writes them.
fn json_values<'t>(text: &'t str, shortcut: Shortcut) -> Option<Vec<&'t str>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    #[expect(dead_code, reason = "with any other field it is not plainly a list")]
    struct List<'a> {
        api_version: IgnoredAny,
        metadata: Option<IgnoredAny>,
        kind: &'a str,
        items: Vec<&'a RawValue>,
    }
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let values = serde_json::Deserializer::from_str(text).into_iter();
    let mut parts = Vec::new();
    for value in values.collect::<Result<Vec<&RawValue>, _>>().ok()? {
        match serde_json::from_str(value.get()) {
            Ok(List { kind: "List", items, .. }) => {
                let objects = items
                    .into_iter()
                    .map(RawValue::get)
                    .filter(|item| item.starts_with(['{', '[']));
                parts.extend(objects.filter(|item| !shortcut(item)));
            }
            _ => parts.push(value.get()),
        }
    }
    Some(parts)
}

/// A string in JSON may hold characters that YAML forbids, and kubectl leaves them unescaped.
fn json_as_yaml(json: &str) -> Cow<'_, str> {
    let is_forbidden =
        |character| matches!(character, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_forbidden) {
        return Cow::Borrowed(json);
    }
    let mut yaml = String::new();
    for character in json.chars() {
        if is_forbidden(character) {
            let _ = write!(yaml, "\\u{:04x}", u32::from(character));
        } else {
            yaml.push(character);
        }
    }
    Cow::Owned(yaml)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Rc<Tree>>,
    lines_before: usize,
    /// Of the last event.
    line: usize,
    alias_budget: usize,
    take: Take<'a>,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<(), ParseError> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(()),
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {
                    self.anchors.clear();
                }
                event => {
                    let tree = self.tree(event, 0, true)?;
                    if tree.text().is_some() {
                        return Err((
                            tree.line,
                            "it holds plain text, and no Kubernetes object".to_owned(),
                        ));
                    }
                    self.deliver(tree, None);
                }
            }
        }
    }

    /// Moves on to the next document, if there is one.
    fn recover(&mut self) -> bool {
        self.parser.proceed_next_document().unwrap_or(false)
    }

    fn deliver(&mut self, tree: Rc<Tree>, implied: Option<&str>) {
        let kind = tree.get("kind").and_then(Tree::text).and_then(|kind| kind.strip_suffix("List"));
        let list = kind.and_then(|_| tree.get("items")).unwrap_or(&tree);
        match &list.node {
            Node::List(items) => items.iter().for_each(|item| self.deliver(item.clone(), kind)),
            Node::Map(_) if kind.is_none() => (self.take)(tree, implied),
            _ => {}
        }
    }

    fn next(&mut self) -> Result<Event<'a>, ParseError> {
        loop {
            match self.parser.next_event() {
                Some(Ok((event, span))) => {
                    self.line = self.lines_before + span.start.line();
                    let structural = matches!(
                        event,
                        Event::StreamEnd
                            | Event::DocumentEnd
                            | Event::SequenceEnd
                            | Event::MappingEnd
                    );
                    if structural || event.is_node() {
                        return Ok(event);
                    }
                }
                Some(Err(error)) => {
                    let line = error.marker().line();
                    let column = error.marker().col() + 1;
                    let cause =
                        format!("invalid YAML or JSON at column {column}: {}", error.info());
                    return Err((self.lines_before + line, cause));
                }
                None => return Ok(Event::StreamEnd),
            }
        }
    }

    /// With `streaming`, the objects in a list are delivered at once, so that no dump is held whole.
    fn tree(
        &mut self,
        event: Event,
        depth: usize,
        streaming: bool,
    ) -> Result<Rc<Tree>, ParseError> {
        let line = self.line;
        let too_deep =
            || (line, format!("it is nested deeper than the limit of {MAX_DEPTH} levels"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let anchor = event.anchor_id();
        let node = match event {
            Event::Alias(id) => {
                let target = self.anchors.get(&id).cloned();
                let target = target
                    .ok_or((line, "an alias refers to a value that contains it".to_owned()))?;
                self.alias_budget =
                    self.alias_budget.checked_sub(target.size).ok_or_else(|| {
                        (line, format!("its aliases expand beyond the limit of {ALIAS_MIB} MiB"))
                    })?;
                return if depth + target.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(target) };
            }
            Event::Scalar(text, ScalarStyle::Plain, _, tag)
                if tag.as_ref().is_none_or(|tag| tag.core_suffix() != Some("str")) =>
            {
                Node::Plain(text.into())
            }
            Event::Scalar(text, ..) => Node::Quoted(text.into()),
            Event::SequenceStart(..) => Node::List(self.items(depth, streaming)?),
            Event::MappingStart(..) => Node::Map(self.entries(depth)?),
            _ => return Err((line, "the document ends too early".to_owned())),
        };
        let tree = Rc::new(Tree::new(line, node));
        if let Some(id) = anchor {
            self.anchors.insert(id, tree.clone());
        }
        Ok(tree)
    }

    fn items(&mut self, depth: usize, streaming: bool) -> Result<Vec<Rc<Tree>>, ParseError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items),
                event => match self.tree(event, depth + 1, false)? {
                    item if streaming && item.get("kind").is_some() => self.deliver(item, None),
                    item => items.push(item),
                },
            }
        }
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, ParseError> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut keys = HashSet::default();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => break,
                event => self.tree(event, depth + 1, false)?,
            };
            let line = self.line;
            let (Node::Plain(name) | Node::Quoted(name)) = &key.node else {
                return Err((
                    key.line,
                    "a key is not text. If this is a template, render it first".to_owned(),
                ));
            };
            let event = self.next()?;
            let value = self.tree(event, depth + 1, depth == 0 && name == "items")?;
            match (&key.node, &value.node) {
                (Node::Plain(_), Node::Map(own)) if name == "<<" => {
                    merged.extend(own.iter().cloned());
                }
                (Node::Plain(_), Node::List(maps)) if name == "<<" => {
                    merged.extend(maps.iter().flat_map(|map| map.entries()).cloned());
                }
                _ => {
                    if !keys.insert(name.clone()) {
                        return Err((line, repeated_key(name, &entries, depth)));
                    }
                    entries.push(Entry { key: name.clone(), line, value });
                }
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        Ok(entries)
    }
}

fn repeated_key(key: &str, earlier: &[Entry], depth: usize) -> String {
    let first = earlier.iter().find(|entry| entry.key == key).map_or(0, |entry| entry.line);
    let remedy = if depth == 0 { "put --- between documents" } else { "merge or remove one" };
    format!(
        "the key {} appears twice, first on line {first}. kubectl and Fission would silently keep \
         only the last: {remedy}",
        excerpt(key)
    )
}
