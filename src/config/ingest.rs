//! `[ingest]`

use std::path::PathBuf;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use toml::de::DeValue;

use super::Surroundings;
use super::network::{extra_roots, url};
use super::record::size;
use super::section::Section;
use super::value::{duration, expected, string, whole};
use crate::market::{Day, MILLISECOND, MINUTE};

/// For a silent server, or for one that asks us to wait.
pub const LONGEST_WAIT: i64 = 10 * MINUTE;

pub struct Settings {
    pub dir: PathBuf,
    pub first_day: Option<Day>,
    pub last_day: Option<Day>,
    pub url: String,
    pub extra_roots: Vec<CertificateDer<'static>>,
    pub retries: usize,
    pub parallel: usize,
    pub timeout: Duration,
    pub max_file_bytes: u64,
}

pub fn read(root: &Section, around: &Surroundings) -> Settings {
    let usual = Settings {
        dir: around.path("downloads"),
        first_day: None,
        last_day: None,
        url: "https://data.binance.vision".to_owned(),
        extra_roots: Vec::new(),
        retries: 5,
        parallel: 4,
        timeout: Duration::from_secs(30),
        max_file_bytes: 16 << 30,
    };
    let Some(section) = root.section("ingest") else { return usual };
    let timeout = section.get("timeout", |value| match duration(100 * MILLISECOND)(value)? {
        timeout @ ..=LONGEST_WAIT => Ok(Duration::from_nanos(timeout as u64)),
        _ => Err("must be at most 10m".into()),
    });
    let settings = Settings {
        dir: section.get("dir", string).map_or(usual.dir, |dir| around.path(dir)),
        first_day: section.get("start_date", date),
        last_day: section.get("end_date", date),
        url: url(&section, "url", ["https", "http"]).map_or(usual.url, str::to_owned),
        extra_roots: extra_roots(&section, around),
        retries: section.get("retries", whole(0..=100)).unwrap_or(usual.retries),
        parallel: section.get("parallel", whole(1..=32)).unwrap_or(usual.parallel),
        timeout: timeout.unwrap_or(usual.timeout),
        max_file_bytes: section.get("max_file_size", size(1 << 10, 1 << 40)).unwrap_or(usual.max_file_bytes),
    };
    if settings.first_day.zip(settings.last_day).is_some_and(|(first, last)| first > last) {
        section.error("end_date", "`end_date` is before `start_date`");
    }
    section.finish();
    settings
}

fn date(value: &DeValue) -> Result<Day, String> {
    match value {
        DeValue::Datetime(date) => Ok(date.to_string().parse()?),
        DeValue::String(text) => Ok(text.parse()?),
        _ => Err(expected("a date such as 2024-10-18", value)),
    }
}
