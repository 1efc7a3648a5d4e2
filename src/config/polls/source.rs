//! Where a `[[poll]]` loads from. The configuration is recorded, so it must hold no credential. Faults of
//! the URL and the headers are shown at the section's first line, since their own may hold one.

use toml::de::DeValue;
use tungstenite::http::{HeaderName, HeaderValue, Uri};

use crate::config::Surroundings;
use crate::config::network::{extra_roots, is_exposed, source_address};
use crate::config::section::Section;
use crate::config::value::{string, whole};
use crate::feed::Feed;
use crate::market::{is_secret_name, redact};
use crate::net::origin_of;
use crate::poll::{Endpoint, Source, Template};
use crate::venue::{self, VENUES};

const SERVER_KEYS: [&str; 4] = ["headers", "weight", "ca_file", "source_address"];
const NO_CREDENTIAL: &str = "write {secret:NAME} in its place, or {plain:TEXT} if it is no secret";

/// `feed` is the first of the `venue`.
pub fn read(section: &Section, venue: Option<&str>, feed: Option<&Feed>, around: &Surroundings) -> Option<Source> {
    if ["url", "file", "topic"].iter().filter(|key| section.has(key)).count() != 1 {
        section.error("file", "a poll has either a `url` or a `file`, or else a `topic`");
    }
    let topic = section.get("topic", crate::config::kafka::name);
    let path = section.get("file", |value| match Template::parse(string(value)?)? {
        path if path.has_since() || path.secrets().next().is_some() => Err("a path can have only {symbol}".into()),
        path => Ok(path),
    });
    if section.has("url") {
        return endpoint(section, venue, feed, around).map(Source::Http);
    }
    section.raw("url");
    for key in SERVER_KEYS.into_iter().filter(|key| section.raw(key).is_some()) {
        section.error("", format!("`{key}` is only for a `url`"));
    }
    topic.map(Source::Topic).or_else(|| Some(Source::File { folder: around.path(""), path: path? }))
}

fn endpoint(section: &Section, venue: Option<&str>, feed: Option<&Feed>, around: &Surroundings) -> Option<Endpoint> {
    let usual = venue.and_then(venue::index_of).map(|index| VENUES[usize::from(index)].traits().rest_url);
    let rest_url = feed.map(|feed| feed.subscription.rest_url.as_str()).or(usual);
    let locate = |value| match string(value)? {
        path if path.starts_with('/') => {
            url(&[rest_url.ok_or("a path alone needs a `venue` that tickwell has a feed for")?, path].concat())
        }
        whole => url(whole),
    };
    let located =
        locate(section.raw("url")?.get_ref()).map_err(|cause| section.error("", format!("`url`: {cause}"))).ok();
    let (headers, weight) = (headers(section), section.get("weight", whole(1..=10_000)).unwrap_or(1) as u32);
    let (own_roots, own_address) = (extra_roots(section, around), source_address(section));
    let (url, origin, uri) = located?;
    if is_exposed(&uri) {
        match headers.iter().map(|header| &header.1).chain([&url]).flat_map(Template::secrets).next() {
            Some(name) => section.error("url", format!("anyone on the way could read the secret {name}; use https://")),
            None => section.problems.warning(section.span_of("url"), "anyone on the way can alter http:// traffic"),
        }
    }
    // It reaches a feed's server as the feed does.
    let settings =
        feed.filter(|it| origin_of(&it.subscription.rest_url).as_ref() == Some(&origin)).map(|it| &it.settings);
    let extra_roots = settings.filter(|_| own_roots.is_empty()).map_or(own_roots, |it| it.extra_roots.clone());
    let source_address = own_address.or(settings.and_then(|it| it.source_address));
    Some(Endpoint { origin, url, headers, weight, source_address, extra_roots })
}

/// With its origin, and an example of it.
fn url(text: &str) -> Result<(Template, String, Uri), String> {
    let template = Template::parse(text)?;
    let hidden = template.outline("***");
    let example = template.outline("1").parse::<Uri>().ok().filter(|_| !hidden.contains('#'));
    let (uri, origin) =
        example.zip(origin_of(&template.outline("1"))).ok_or("expected https://host[:port]/path, or /path")?;
    let authority = uri.authority().map_or("", |it| it.as_str());
    if authority.contains('@') {
        return Err("a URL cannot have a user or a password; send a header with {secret:NAME}".into());
    }
    if hidden.split_once("://").is_none_or(|(_, rest)| !rest.starts_with(authority)) {
        return Err("a placeholder cannot be part of the host".into());
    }
    if redact(&hidden) != hidden {
        return Err(format!("a parameter looks like a credential; {NO_CREDENTIAL}"));
    }
    Ok((template, origin, uri))
}

fn headers(section: &Section) -> Vec<(String, Template)> {
    let Some(value) = section.raw("headers") else { return Vec::new() };
    let Some(table) = value.get_ref().as_table() else {
        section.error("", "`headers`: expected a table such as { Authorization = \"Bearer {secret:TOKEN}\" }");
        return Vec::new();
    };
    let read = table.iter().map(|(name, value)| header(name.get_ref(), value.get_ref()));
    read.filter_map(|header| header.map_err(|cause| section.error("", format!("`headers`: {cause}"))).ok()).collect()
}

fn header(name: &str, value: &DeValue) -> Result<(String, Template), String> {
    HeaderName::try_from(name).map_err(|_| "a name has a character that HTTP does not allow")?;
    let text = string(value).map_err(|cause| format!("{name}: {cause}"))?;
    HeaderValue::try_from(text).map_err(|_| format!("{name} has a control character"))?;
    let template = Template::parse(text).map_err(|cause| format!("{name}: {cause}"))?;
    if (is_secret_name(name) || name.eq_ignore_ascii_case("cookie")) && template.outline("") == text {
        return Err(format!("{name} looks like a credential; {NO_CREDENTIAL}"));
    }
    Ok((name.to_owned(), template))
}
