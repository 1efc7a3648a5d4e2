//! Which instrument a row is of, and what its sizes count.

use anyhow::{anyhow, bail, ensure};
use foldhash::{HashMap, HashSet};

use super::{Contract, Found, Reading, Survey, wrong_setting};
use crate::cells::{check_symbol, check_venue, shown};
use crate::market::{Decimal, InstrumentName, Listing, MAX_INSTRUMENTS, MAX_SYMBOL_BYTES};
use crate::venue::{self, VENUES};

/// Of the symbols that `symbols` passes over, so many are remembered.
const MAX_PASSED_OVER: usize = 1 << 16;

/// Who wrote a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vendor {
    #[default]
    Anyone,
    Binance,
    Tardis,
}

/// How a file's instruments get their names.
#[derive(Clone, Debug)]
pub struct Naming {
    /// Each serves where rows have none of their own.
    pub venue: Option<String>,
    pub symbol: Option<String>,
    pub vendor: Vendor,
    /// The rows have Binance's ids, whatever the file is called.
    pub ids_count_up: bool,
}

impl Naming {
    pub fn new(venue: Option<&str>, reading: &Reading) -> Self {
        let venue = venue.map(str::to_owned).or(reading.venue.clone());
        Self { venue, symbol: reading.symbol.clone(), vendor: Vendor::Anyone, ids_count_up: false }
    }
}

/// What a vendor's rows of one instrument mean.
pub struct Habits {
    pub name: InstrumentName,
    pub sizes: Sizes,
    pub ids_count_up: bool,
    /// At how many levels the venue cuts off a snapshot.
    pub snapshot_levels: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Sizes {
    Base,
    Contracts(Contract),
    /// Only the user can say.
    Unknown,
}

/// What each row of an instrument needs.
#[derive(Clone, Copy)]
pub struct Instrument {
    pub place: u32,
    pub ids_count_up: bool,
    pub snapshot_levels: Option<u32>,
    /// Unless it is 1.
    contract_size: Option<Decimal>,
}

impl Instrument {
    #[inline(always)]
    pub fn size(&self, written: Decimal) -> anyhow::Result<Decimal> {
        let Some(contract_size) = self.contract_size else { return Ok(written) };
        written.checked_mul(contract_size).ok_or_else(|| anyhow!("the size times `contract_size` is beyond 17 digits"))
    }
}

pub struct Instruments {
    pub found: Vec<Found>,
    naming: Naming,
    reading: Reading,
    surveyed: Option<Vec<InstrumentName>>,
    /// By a row's venue, a zero and its symbol. `None` for one that is not asked for.
    known: HashMap<Vec<u8>, Option<Instrument>>,
    /// By our name for it, before the rule gives it another.
    named: HashMap<InstrumentName, Instrument>,
    /// The names in `found`.
    taken: HashSet<InstrumentName>,
    /// Those of the last row.
    key: Vec<u8>,
    last: Option<Instrument>,
}

impl Instruments {
    pub fn new(naming: Naming, reading: &Reading, survey: Option<&Survey>) -> Self {
        let surveyed = survey.map(|survey| survey.instruments.iter().map(|found| found.name.clone()).collect());
        let (reading, (known, named, taken)) = (reading.clone(), Default::default());
        Self { found: Vec::new(), naming, reading, surveyed, known, named, taken, key: Vec::new(), last: None }
    }

    /// By a row's own cells, where the file has such columns. `None` if the rule does not ask for it.
    #[inline(always)]
    pub fn of(&mut self, venue: Option<&[u8]>, symbol: Option<&[u8]>) -> anyhow::Result<Option<Instrument>> {
        let is_last = match (venue, symbol) {
            (None, None) => !self.key.is_empty(),
            // No empty slice stands in for a missing cell: `memcmp` is very slow on its dangling pointer with AVX-512.
            (None, Some(symbol)) => self.key.strip_prefix(&[0]) == Some(symbol),
            (Some(venue), None) => self.key.strip_suffix(&[0]) == Some(venue),
            (Some(venue), Some(symbol)) => {
                self.key.strip_prefix(venue).and_then(|rest| rest.strip_prefix(&[0])) == Some(symbol)
            }
        };
        if !is_last {
            self.turn_to(venue, symbol)?;
        }
        Ok(self.last)
    }

    #[inline(never)]
    fn turn_to(&mut self, venue: Option<&[u8]>, symbol: Option<&[u8]>) -> anyhow::Result<()> {
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        [venue.unwrap_or_default(), &[0], symbol.unwrap_or_default()].iter().for_each(|part| key.extend(*part));
        self.last = match self.known.get(&key) {
            Some(&known) => known,
            None => {
                let added = self.add(venue, symbol)?;
                if added.is_some() || (self.known.len() < MAX_PASSED_OVER && key.len() < 2 * MAX_SYMBOL_BYTES) {
                    self.known.insert(key.clone(), added);
                }
                added
            }
        };
        self.key = key;
        Ok(())
    }

    fn add(&mut self, venue: Option<&[u8]>, symbol: Option<&[u8]>) -> anyhow::Result<Option<Instrument>> {
        let text = |cell: Option<&[u8]>, otherwise: &Option<String>| match cell {
            Some(cell) => String::from_utf8(cell.into()).map_err(|_| anyhow!("{} is not UTF-8", shown(cell))),
            None => Ok(otherwise.clone().unwrap_or_default()),
        };
        let written =
            InstrumentName { venue: text(venue, &self.naming.venue)?, symbol: text(symbol, &self.naming.symbol)? };
        let Habits { mut name, sizes, ids_count_up, snapshot_levels } = super::table::habits(&self.naming, &written);
        let Reading { symbols, contract, contracts, .. } = &self.reading;
        if !symbols.is_empty() && !symbols.contains(&name.symbol) && !symbols.contains(&written.symbol) {
            return Ok(None);
        }
        if let Some(&spelled_otherwise) = self.named.get(&name) {
            return Ok(Some(spelled_otherwise));
        }
        let own_name = name.clone();
        name.venue = self.reading.venue.clone().filter(|_| venue.is_some()).unwrap_or(name.venue);
        name.symbol = self.reading.symbol.clone().unwrap_or(name.symbol);
        self.check_new(&name, &written)?;
        let contract = match (name.position_in(contracts).map(|place| contracts[place].1).or(*contract), sizes) {
            (Some(contract), _) | (None, Sizes::Contracts(contract)) => Some(contract),
            (None, Sizes::Base) => None,
            (None, Sizes::Unknown) => {
                return Err(wrong_setting(format!(
                    "the sizes of {name} may be contracts; set `contract_size` in an [[import]] (1 if they are not), \
                     and `inverse = true` if a contract is an amount of the quote currency"
                )));
            }
        };
        let place = self.found.len() as u32;
        self.taken.insert(name.clone());
        self.found.push(Found { listing: listing(&name, contract), name, aggregated: None });
        let contract_size = contract.map(|it| it.size).filter(|&size| size != Decimal::from_trimmed(1, 0));
        let instrument = Instrument { place, ids_count_up, snapshot_levels, contract_size };
        self.named.insert(own_name, instrument);
        Ok(Some(instrument))
    }

    fn check_new(&self, name: &InstrumentName, written: &InstrumentName) -> anyhow::Result<()> {
        check_venue(&name.venue).and_then(|()| check_symbol(&name.symbol)).map_err(|cause| anyhow!(cause))?;
        ensure!(
            self.found.len() < MAX_INSTRUMENTS,
            "the file has more than {MAX_INSTRUMENTS} instruments; choose among them with `symbols` in an [[import]]"
        );
        if self.taken.contains(name) {
            bail!(
                "{} is a second instrument that would be called {name}; choose one with `symbols`, or leave out \
                 `venue` and `symbol`",
                shown(written.to_string().as_bytes())
            );
        }
        if self.surveyed.as_ref().is_some_and(|names| names.get(self.found.len()) != Some(name)) {
            bail!("{name} is not what the file's name and start promised; set `sort = true` in an [[import]]");
        }
        Ok(())
    }
}

/// What the symbol's spelling shows, where the venue is one of ours, and the contract.
fn listing(name: &InstrumentName, contract: Option<Contract>) -> Option<Listing> {
    let spelled = venue::index_of(&name.venue).and_then(|at| VENUES[usize::from(at)].read_symbol(&name.symbol).ok());
    let Some(Contract { size, inverse }) = contract else { return spelled };
    let listing = spelled.unwrap_or(Listing::blank(Listing::TRADING));
    let settlement = if inverse { listing.base.clone() } else { listing.settlement.clone() };
    Some(Listing { contract_size: Some(size), inverse, settlement, ..listing })
}
