//! The headers that concern one connection, and so are not passed on.

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE},
};

/// `Transfer-Encoding` stays, since hyper chunks a body again by it. So does `TE`, without which a
/// runtime may send no trailers.
fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "upgrade"
    )
}

/// An offer to upgrade stays, and so does its acceptance. Returns whether there is one.
pub fn remove_hop_by_hop(headers: &mut HeaderMap) -> bool {
    // A message with both has the length of its chunks.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let mut unwanted: Vec<_> = headers.keys().filter(|name| is_hop_by_hop(name)).cloned().collect();
    if unwanted.is_empty() {
        return false;
    }
    let mut upgrade = None;
    for value in headers.get_all(CONNECTION) {
        for option in value.as_bytes().split(|byte| *byte == b',').map(<[u8]>::trim_ascii) {
            if option.eq_ignore_ascii_case(b"upgrade") {
                upgrade = headers.get(UPGRADE).cloned();
            } else if !option.eq_ignore_ascii_case(b"keep-alive") {
                unwanted.extend(HeaderName::from_bytes(option));
            }
        }
    }
    for name in unwanted {
        headers.remove(name);
    }
    let Some(protocol) = upgrade else { return false };
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, protocol);
    true
}
