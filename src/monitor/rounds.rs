//! Writing and reading a table in rounds.

use std::marker::PhantomData;

use tickwell_tables::rows::flags::LAST_IN_MESSAGE;
use tickwell_tables::write::{Folder, TableWriter};

use super::rows::MonitorRow;

pub struct RoundWriter<T>(TableWriter, PhantomData<T>);

impl<T: MonitorRow> RoundWriter<T> {
    pub fn create(folder: &Folder) -> tickwell_tables::Result<Self> {
        Ok(Self(folder.table(T::TABLE, 0, &T::schema(), T::LOG_ROWS, 1)?, PhantomData))
    }

    pub fn publish(&mut self, time: i64, rows: impl IntoIterator<Item = T>) {
        let mut rows = rows.into_iter().peekable();
        while let Some(mut row) = rows.next() {
            let header = row.header();
            (header.event_time, header.recv_time, header.publish_time) = (time, time, time);
            header.flags = if rows.peek().is_none() { LAST_IN_MESSAGE } else { 0 };
            self.0.publish(bytemuck::cast_slice(&[row]), None);
        }
    }
}
