//! Parsers for flag values. Each error says what a right value is.

use std::{
    net::{Ipv6Addr, SocketAddr, ToSocketAddrs},
    time::Duration,
};

use super::flags::WriteToFlag;
use autofission_core::{
    fission::Headroom,
    model::{Key, Name, Quantity, limits::MAX_TEXT_BYTES},
    plan::{Sharing, WriteTo},
};

type Parsed<T> = Result<T, String>;

/// Ten years. Any longer time means the same, and could overflow a clock.
const LONGEST_SECONDS: f64 = 315_360_000.0;

fn expected(what: &str) -> String {
    format!("expected {what}")
}

pub fn seconds(text: &str) -> Parsed<Duration> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    let duration =
        number.and_then(|number| Duration::try_from_secs_f64(number.min(LONGEST_SECONDS)).ok());
    duration.ok_or_else(|| expected("a number of seconds from 0, such as 15 or 0.5"))
}

pub fn positive_seconds(text: &str) -> Parsed<Duration> {
    let duration = seconds(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| expected("a number of seconds above 0, such as 15 or 0.5"))
}

pub fn whole_seconds(text: &str) -> Parsed<u32> {
    text.trim().parse().map_err(|_| expected("a whole number of seconds from 0, such as 90"))
}

pub fn attempts(text: &str) -> Parsed<u32> {
    text.trim().parse().map_err(|_| expected("a whole number from 0, such as 3"))
}

pub fn switch(text: &str) -> Parsed<bool> {
    text.trim().to_lowercase().parse().map_err(|_| expected("true or false"))
}

pub fn quantity(text: &str) -> Parsed<Quantity> {
    let quantity = text.parse().ok().filter(|quantity| *quantity >= Quantity::ZERO);
    quantity.ok_or_else(|| expected("a quantity from 0, such as 10m or 16Mi"))
}

pub fn cpu_headroom(text: &str) -> Parsed<Headroom> {
    Headroom::parse_cpu(text).map_err(expected)
}

pub fn memory_headroom(text: &str) -> Parsed<Headroom> {
    Headroom::parse_memory(text).map_err(expected)
}

pub fn sharing(text: &str) -> Parsed<Sharing> {
    match &*text.trim().to_lowercase() {
        "independent" => Ok(Sharing::Independent),
        "fair" => Ok(Sharing::Fair),
        "namespace" => Ok(Sharing::Namespace),
        _ => Err(expected("independent, fair or namespace")),
    }
}

pub fn write_to(text: &str) -> Parsed<WriteToFlag> {
    match &*text.trim().to_lowercase() {
        "function" => Ok(WriteToFlag::Fixed(WriteTo::Function)),
        "hpa" => Ok(WriteToFlag::Fixed(WriteTo::Hpa)),
        "auto" => Ok(WriteToFlag::Auto),
        _ => Err(expected("auto, function or hpa")),
    }
}

/// `HOST:PORT`, or `:PORT` for every address.
pub fn address(text: &str) -> Parsed<SocketAddr> {
    let text = text.trim();
    if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
        return Ok((Ipv6Addr::UNSPECIFIED, port).into());
    }
    let resolved = text.to_socket_addrs().into_iter().flatten();
    let preferring_ipv4 = resolved.min_by_key(SocketAddr::is_ipv6);
    preferring_ipv4
        .ok_or_else(|| expected("an address and a port, such as [::]:10250 or 127.0.0.1:8080"))
}

fn is_word(
    text: &str,
    longest: usize,
    is_alphanumeric: fn(char) -> bool,
    punctuation: &str,
) -> bool {
    text.len() <= longest
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || punctuation.contains(c))
}

fn is_dns_name(text: &str) -> bool {
    let is_label =
        |label| is_word(label, 253, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-");
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_label_word(text: &str) -> bool {
    is_word(text, 63, |c| c.is_ascii_alphanumeric(), "-._")
}

pub fn name(text: &str) -> Parsed<Name> {
    if !is_dns_name(text) {
        return Err(expected("a Kubernetes name of lowercase letters, digits, dots and dashes"));
    }
    Ok(text.into())
}

pub fn namespaced_name(text: &str) -> Parsed<Key> {
    match text.split_once('/') {
        Some((namespace, name)) if is_dns_name(namespace) && is_dns_name(name) => {
            Ok(Key::new(namespace, name))
        }
        _ => Err(expected("NAMESPACE/NAME, such as fission/autofission")),
    }
}

pub fn name_or_empty(text: &str) -> Parsed<Name> {
    if text.is_empty() { Ok(Name::default()) } else { name(text) }
}

pub fn image_or_empty(text: &str) -> Parsed<Name> {
    let text = text.trim();
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "._-/:@[]".contains(character);
    if text.len() > MAX_TEXT_BYTES || !text.chars().all(is_allowed) {
        return Err(expected("an image, such as example.com/autofission:0.1.0"));
    }
    Ok(text.into())
}

pub fn label_key(text: &str) -> Parsed<String> {
    let valid = match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_word(name),
        None => is_label_word(text),
    };
    if !valid {
        return Err(expected("a label key, such as example.com/elastic"));
    }
    Ok(text.to_owned())
}

pub fn label_value(text: &str) -> Parsed<String> {
    if !is_label_word(text) {
        return Err(expected("a label value, such as true"));
    }
    Ok(text.to_owned())
}
