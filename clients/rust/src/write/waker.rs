//! The cold thread that wakes blocked readers, so that writers make no system call and readers need not register.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::format::names::FileName;
use crate::format::{folder_word, shard_word, table_word, topic};
use crate::sys::Mapping;

/// The pause between two looks at the tables, for [`ATTENTION`] after a reader was woken.
const ATTENTIVE_PAUSE: Duration = Duration::from_micros(50);
const ATTENTION: Duration = Duration::from_secs(2);
/// The pause while no reader blocks, or no rows come.
const IDLE_PAUSE: Duration = Duration::from_millis(2);

/// A word whose change is news to the readers of `topic`.
struct Watched {
    mapping: Mapping,
    word: usize,
    topic: u32,
    seen: u64,
}

enum Order {
    Watch(FileName, Watched),
    Forget(FileName),
    Stop,
}

pub struct Waker {
    orders: Sender<Order>,
    thread: Option<JoinHandle<()>>,
}

impl Waker {
    /// The thread runs on the caller's cores.
    pub fn start(folder: Mapping) -> io::Result<Self> {
        let (orders, inbox) = mpsc::channel();
        let thread = thread::Builder::new().name("waker".to_owned()).spawn(move || run(&folder, &inbox))?;
        Ok(Self { orders, thread: Some(thread) })
    }

    /// Watches a shard's or a table's file, in place of any that had its name.
    pub fn watch(&self, name: &FileName, mapping: Mapping) {
        let (word, topic) =
            name.table().map_or((shard_word::VISIBLE, topic::VISIBLE), |table| (table_word::HEAD, topic::table(table)));
        self.order(Order::Watch(name.clone(), Watched { mapping, word, topic, seen: 0 }));
    }

    pub fn forget(&self, name: &FileName) {
        self.order(Order::Forget(name.clone()));
    }

    fn order(&self, order: Order) {
        // The thread outlives every order but the last.
        let _ = self.orders.send(order);
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        self.order(Order::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

fn run(folder: &Mapping, inbox: &Receiver<Order>) {
    let ring = |topics| {
        folder.store(folder_word::BELL, folder.load(folder_word::BELL).wrapping_add(1));
        folder.wake(folder_word::BELL, topics)
    };
    let (mut files, mut changes, mut attentive_until) = (HashMap::new(), 0, Instant::now());
    loop {
        thread::sleep(if Instant::now() < attentive_until { ATTENTIVE_PAUSE } else { IDLE_PAUSE });
        for order in inbox.try_iter() {
            match order {
                Order::Watch(name, file) => drop(files.insert(name, file)),
                Order::Forget(name) => drop(files.remove(&name)),
                Order::Stop => {
                    // Readers learn at once that the writer has stopped.
                    ring(topic::ALL);
                    return;
                }
            }
        }
        let mut topics = if has_moved(folder, folder_word::CHANGES, &mut changes) { topic::ALL } else { 0 };
        for Watched { mapping, word, topic, seen } in files.values_mut() {
            if has_moved(mapping, *word, seen) {
                topics |= *topic;
            }
        }
        if topics != 0 && ring(topics) {
            attentive_until = Instant::now() + ATTENTION;
        }
    }
}

fn has_moved(mapping: &Mapping, word: usize, seen: &mut u64) -> bool {
    let now = mapping.load(word);
    std::mem::replace(seen, now) != now
}

#[cfg(test)]
mod tests {
    use crate::format::{Opened, Role, folder_word, names, topic};
    use crate::rows::Header;
    use crate::write::Folder;
    use crate::{Row, sys};

    /// A reader's own wait looks again every 100 ms, which would hide a waker that never wakes.
    #[test]
    fn a_row_and_a_whole_message_wake_those_who_sleep_on_them() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder::claim(dir.path()).unwrap();
        let (shard, mut table) = (folder.shard(0).unwrap(), folder.table("t", 0, &Header::schema(), 1, 0).unwrap());
        let bell = Opened::open(&names::folder_file(dir.path()), Role::Folder).unwrap().map().unwrap();
        let deadline_ns = sys::monotonic_ns() + 60_000_000_000;
        let wakes = |topic, cause: &mut dyn FnMut(u64)| {
            for number in 1..20 {
                let rings = bell.load(folder_word::BELL) as u32;
                cause(number);
                bell.sleep(folder_word::BELL, rings, topic, deadline_ns);
            }
            sys::monotonic_ns() < deadline_ns
        };
        assert!(wakes(topic::table("t"), &mut |_| table.publish(&[0; Header::WORDS], None)));
        assert!(wakes(topic::VISIBLE, &mut |number| shard.set_visible(number)));
    }
}
