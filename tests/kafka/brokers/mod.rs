//! Appliances as processes, and a mock cluster.

mod relay;
mod sinks;
mod topics;

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tickwell::monitor::rows::KafkaStats;
use tickwell::monitor::{Status, Watcher};

use crate::support::process::{Scratch, eventually};

const PATIENCE: Duration = Duration::from_secs(60);
const PARTITIONS: i32 = 3;

pub struct Brokers(pub MockCluster<'static, DefaultProducerContext>);

impl Brokers {
    pub fn with(topics: &[&str]) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        topics.iter().for_each(|topic| cluster.create_topic(topic, PARTITIONS, 1).unwrap());
        Self(cluster)
    }

    /// `[kafka]`, with the further `keys`. The mock gives one batch to a fetch, so on a busy machine they must be few.
    /// Child processes inherit its connections, so one that it closes may only go silent.
    pub fn section(&self, keys: &str) -> String {
        let settings = "settings = { linger.ms = 200, socket.timeout.ms = 5000 }";
        format!("[kafka]\nbrokers = ['{}']\n{settings}\n{keys}\n", self.0.bootstrap_servers())
    }

    pub fn go_down(&self) {
        self.0.broker_down(1).unwrap();
    }

    pub fn come_up(&self) {
        self.0.broker_up(1).unwrap();
    }

    fn client(&self, group: &str) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).set("group.id", group).clone()
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        self.client(group).set("enable.auto.commit", "false").set("fetch.wait.max.ms", "10").create().unwrap()
    }

    /// To the first partition.
    pub fn write(&self, topic: &str, values: &[String]) {
        self.writer(topic)(values);
    }

    pub fn writer(&self, topic: &str) -> impl Fn(&[String]) {
        let producer: BaseProducer = self.client("").remove("group.id").create().unwrap();
        move |values| {
            for value in values {
                producer.send(BaseRecord::<(), _>::to(topic).partition(0).payload(value)).unwrap();
            }
            producer.flush(PATIENCE).unwrap();
        }
    }

    /// The key and the value of each message, in order within each partition.
    pub fn read(&self, topic: &str) -> Vec<(String, serde_json::Value)> {
        let (consumer, mut list, mut count) = (self.consumer("test"), TopicPartitionList::new(), 0);
        for partition in 0..PARTITIONS {
            let (first, end) = consumer.fetch_watermarks(topic, partition, PATIENCE).unwrap();
            assert_eq!(first, 0, "the mock keeps only 5 MB");
            list.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
            count += end;
        }
        consumer.assign(&list).unwrap();
        let next = |_| {
            let message = consumer.poll(PATIENCE).unwrap().unwrap();
            let key = message.key_view::<str>().unwrap().unwrap().to_owned();
            (key, serde_json::from_slice(message.payload().unwrap()).unwrap())
        };
        (0..count).map(next).collect()
    }

    /// Of the first partition.
    pub fn commit(&self, group: &str, topic: &str, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        self.consumer(group).commit(&list, CommitMode::Sync).unwrap();
    }

    /// Over all partitions: the offsets that `group` has committed, and those of the ends.
    pub fn progress(&self, group: &str, topic: &str) -> [i64; 2] {
        let (consumer, mut list) = (self.consumer(group), TopicPartitionList::new());
        list.add_partition_range(topic, 0, PARTITIONS - 1);
        let committed = consumer.committed_offsets(list, PATIENCE).unwrap();
        let committed = committed.elements().iter().map(|it| it.offset().to_raw().unwrap().max(0)).sum();
        [committed, (0..PARTITIONS).map(|it| consumer.fetch_watermarks(topic, it, PATIENCE).unwrap().1).sum()]
    }
}

pub fn status(scratch: &Scratch) -> Status {
    Watcher::open(&scratch.path("tables")).unwrap().status().unwrap()
}

/// Waits for the appliance's first topic.
#[track_caller]
pub fn wait_for(scratch: &Scratch, condition: impl Fn(&KafkaStats) -> bool) {
    assert!(eventually(|| status(scratch).kafka.first().is_some_and(&condition)), "{}", status(scratch).text());
}

pub fn is_in(state: &str) -> impl Fn(&KafkaStats) -> bool {
    move |stats| stats.state.as_str() == state
}
