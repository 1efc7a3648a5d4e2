//! A consumer's dealings with the brokers, apart from reading: where to begin, committing, and asking whether they are
//! there. Each call can block, so the last two have a thread of their own.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::{Listener, SILENCE};

const COMMIT_EVERY: Duration = Duration::from_millis(100);
const ASK_EVERY: Duration = Duration::from_secs(1);

/// By partition: that of the next message.
pub type Offsets = BTreeMap<i32, i64>;

impl ConsumerContext for Listener {}

pub struct Topic<'a> {
    pub client: BaseConsumer<Listener>,
    pub name: &'a str,
    pub watch: Mutex<Watch>,
}

/// What the two threads tell each other.
pub struct Watch {
    /// All before these has been published.
    pub published: Offsets,
    pub is_over: bool,
    /// When the brokers last answered, and with how many partitions.
    pub answered_at: Instant,
    pub partitions: usize,
    pub read_error: Option<String>,
    pub commit_error: Option<String>,
}

impl Default for Watch {
    fn default() -> Self {
        let (published, answered_at) = (Offsets::new(), Instant::now());
        Self { published, is_over: false, answered_at, partitions: 0, read_error: None, commit_error: None }
    }
}

/// Messages that the brokers no longer have.
pub struct Expired {
    pub count: u64,
    pub detail: String,
}

impl Topic<'_> {
    pub fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn list(&self, offsets: &Offsets) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (&partition, &offset) in offsets {
            list.add_partition_offset(self.name, partition, Offset::Offset(offset))?;
        }
        Ok(list)
    }

    /// An error unless each can be read.
    pub fn partitions(&self) -> KafkaResult<Vec<i32>> {
        let metadata = self.client.fetch_metadata(Some(self.name), SILENCE)?;
        let refusal = |code| Err(KafkaError::MetadataFetch(code));
        match metadata.topics().first().map(|topic| (topic.error(), topic.partitions())) {
            Some((Some(error), _)) => refusal(error.into()),
            None | Some((_, [])) => refusal(RDKafkaErrorCode::UnknownTopicOrPartition),
            Some((_, all)) if all.iter().any(|it| it.leader() < 0) => refusal(RDKafkaErrorCode::LeaderNotAvailable),
            Some((_, all)) => Ok(all.iter().map(|partition| partition.id()).collect()),
        }
    }

    /// Reads every partition: from its place in `next`, or else from the group's offset, or else from one of its ends.
    /// It joins no group, since an appliance needs all of them, and so is never rebalanced.
    pub fn assign(&self, next: &mut Offsets, starts_at_earliest: bool) -> KafkaResult<Vec<Expired>> {
        let partitions = self.partitions()?;
        let asked = self.list(&partitions.iter().map(|&partition| (partition, 0)).collect())?;
        let (mut known, mut places, mut expired) = (Offsets::new(), Offsets::new(), Vec::new());
        for entry in self.client.committed_offsets(asked, SILENCE)?.elements() {
            entry.error()?;
            if let Offset::Offset(offset) = entry.offset() {
                known.insert(entry.partition(), offset);
            }
        }
        known.extend(&*next);
        for partition in partitions {
            let (first, end) = self.client.fetch_watermarks(self.name, partition, SILENCE)?;
            // A partition that the group has not seen among the others has been added since.
            let fresh = if starts_at_earliest || !known.is_empty() { first } else { end };
            let wanted = known.get(&partition).copied().unwrap_or(fresh);
            // A log that has been cut short is not read again from its start, as that has been published.
            let nearest = wanted.min(end).max(first);
            if nearest != wanted {
                let detail = format!("partition {partition} has offsets {first} to {end}, and no longer {wanted}");
                expired.push(Expired { count: (first - wanted).max(0) as u64, detail });
            }
            places.insert(partition, nearest);
        }
        self.client.assign(&self.list(&places)?)?;
        *next = places;
        Ok(expired)
    }

    /// The second thread.
    pub fn keep_watch(&self) {
        let (mut committed, mut asked_at) = (Offsets::new(), Instant::now());
        let describe = |error: KafkaError| self.client.context().describe(&error);
        loop {
            let (published, is_over) = {
                let watch = self.watch();
                (watch.published.clone(), watch.is_over)
            };
            if published != committed {
                let result = self.list(&published).and_then(|list| self.client.commit(&list, CommitMode::Sync));
                let error = result.map(|()| committed = published).err().map(describe);
                self.watch().commit_error = error.map(|error| format!("offsets cannot be committed: {error}"));
            }
            if is_over {
                return;
            }
            if asked_at.elapsed() >= ASK_EVERY {
                let answer = self.partitions();
                let mut watch = self.watch();
                asked_at = Instant::now();
                let answer = answer.map(|all| (watch.answered_at, watch.partitions) = (asked_at, all.len()));
                watch.read_error = answer.err().map(describe);
            }
            std::thread::sleep(COMMIT_EVERY);
        }
    }
}
