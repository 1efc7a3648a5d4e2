use crate::arguments::{array, handle, output, required, waiting};
use crate::status::{Outcome, Status, close, guard, open};
use crate::tables::Tables;

/// Full books, rebuilt from `cdm_lob_incremental`.
pub struct Books(tickwell_tables::Books);

#[repr(C)]
pub struct Level {
    pub price: f64,
    pub size: f64,
}

/// The caller sets `levels` and `capacity`, and the library the rest.
#[repr(C)]
pub struct Side {
    /// Best first.
    pub levels: *mut Level,
    pub capacity: usize,
    /// The levels that were copied.
    pub count: usize,
    /// The levels that the side has.
    pub depth: usize,
    /// The price beyond which levels may be missing; NaN if all are known.
    pub known_to: f64,
}

impl Side {
    unsafe fn fill(&mut self, side: &tickwell_tables::Side) -> Outcome<()> {
        // SAFETY: the caller's promise.
        for (place, level) in unsafe { output(self.levels, self.capacity, "levels") }?.iter_mut().zip(side.levels()) {
            *place = Level { price: level.price, size: level.size };
        }
        (self.count, self.depth) = (side.depth().min(self.capacity), side.depth());
        self.known_to = side.known_to().unwrap_or(f64::NAN);
        Ok(())
    }
}

/// The books of these instruments, or of all if `count` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_books_open(
    tables: Option<&Tables>,
    instruments: *const u64,
    count: usize,
) -> Option<Box<Books>> {
    // SAFETY: the caller's promise.
    open(|| Ok(Books(handle(tables)?.0.books(unsafe { array(instruments, count, "instruments") }?)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_books_close(books: Option<Box<Books>>) {
    close(books);
}

/// Applies the next message, and names an instrument whose book has changed, appeared or become invalid. After a
/// loss, a restart or an error, each book is gone until its next snapshot.
#[unsafe(no_mangle)]
pub extern "C" fn tickwell_books_poll(books: Option<&mut Books>, instrument: Option<&mut u64>) -> Status {
    guard(|| {
        let (books, instrument) = (&mut handle(books)?.0, required(instrument, "instrument")?);
        Ok(Status::of_poll(books.poll()?.map(|changed| *instrument = changed), || books.last_restart()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tickwell_books_wait(books: Option<&mut Books>, how: u32, timeout_ns: i64) -> Status {
    guard(|| {
        let books = handle(books)?;
        waiting(how, timeout_ns, |how, timeout| books.0.wait(how, timeout))
    })
}

/// Copies a book as of the last poll, unless it is unknown or invalid (`TICKWELL_EMPTY`), or its writer dead or hung.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickwell_books_get(
    books: Option<&mut Books>,
    instrument: u64,
    bids: Option<&mut Side>,
    asks: Option<&mut Side>,
) -> Status {
    guard(|| {
        let (bids, asks) = (required(bids, "bids")?, required(asks, "asks")?);
        (bids.count, asks.count) = (0, 0);
        let book = handle(books)?.0.book(instrument)?.ok_or(Status::TickwellEmpty)?;
        // SAFETY: the caller's promise.
        unsafe { bids.fill(&book.bids).and(asks.fill(&book.asks)) }.map(|()| Status::TickwellOk)
    })
}
