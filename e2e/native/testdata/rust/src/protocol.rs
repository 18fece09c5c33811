//! The requests that rivven-client has no method for.

use rivven_protocol::{Request as Q, Response as R, TopicConfigEntry};
use std::io::{Read, Write};
use std::net::TcpStream;

fn call(stream: &mut TcpStream, request: Q) -> R {
    let body = request.to_bytes().unwrap();
    stream.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat()).unwrap();
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut body).unwrap();
    R::from_bytes(&body).unwrap()
}

macro_rules! expect {
    ($stream:expr, $request:expr, $response:pat $(if $guard:expr)?) => {
        match call($stream, $request) {
            $response $(if $guard)? => {}
            other => panic!("got {other:?}"),
        }
    };
}

pub fn run(address: &str) {
    let s = &mut TcpStream::connect(address).unwrap();
    let t = || "ledger".to_string();
    expect!(s, Q::CreateTopic { name: t(), partitions: Some(1) }, R::TopicCreated { partitions: 1, .. });
    expect!(s, Q::CreatePartitions { topic: t(), new_partition_count: 2, assignments: vec![] },
        R::PartitionsCreated { new_partition_count: 2, .. });
    expect!(s, Q::GetClusterMetadata { topics: vec![] }, R::ClusterMetadata { brokers, topics, .. }
        if format!("{}:{}", brokers[0].host, brokers[0].port) == address && topics[0].partitions.len() == 2);

    let configs = vec![TopicConfigEntry { key: "retention.ms".into(), value: Some("5000000".into()) }];
    expect!(s, Q::AlterTopicConfig { topic: t(), configs }, R::TopicConfigAltered { changed_count: 1, .. });
    expect!(s, Q::DescribeTopicConfigs { topics: vec![t()] }, R::TopicConfigsDescribed { configs }
        if configs[0].configs["retention.ms"].value == "5000000" && configs[0].configs["segment.ms"].is_default);

    let R::ProducerIdInitialized { producer_id, producer_epoch } = call(s, Q::InitProducerId { producer_id: None }) else {
        panic!("no producer id");
    };
    let idempotent = |sequence| Q::IdempotentPublish {
        topic: t(), partition: Some(0), key: None, value: "plain".into(), producer_id, producer_epoch, sequence,
    };
    expect!(s, idempotent(0), R::IdempotentPublished { offset: 0, duplicate: false, .. });
    expect!(s, idempotent(0), R::IdempotentPublished { offset: 0, duplicate: true, .. });
    expect!(s, idempotent(2), R::Error { message } if message.starts_with("OUT_OF_ORDER_SEQUENCE"));

    for (sequence, name) in [(1, "dropped"), (2, "kept")] {
        let id = || name.to_string();
        expect!(s, Q::BeginTransaction { txn_id: id(), producer_id, producer_epoch, timeout_ms: None }, R::TransactionStarted { .. });
        expect!(s, Q::AddPartitionsToTxn { txn_id: id(), producer_id, producer_epoch, partitions: vec![(t(), 0)] },
            R::PartitionsAddedToTxn { partition_count: 1, .. });
        let publish = Q::TransactionalPublish {
            txn_id: id(), topic: t(), partition: Some(0), key: None, value: name.into(), producer_id, producer_epoch, sequence,
        };
        expect!(s, publish, R::TransactionalPublished { sequence: echoed, .. } if echoed == sequence);
        let offsets = vec![(t(), 1, i64::from(sequence))];
        expect!(s, Q::AddOffsetsToTxn { txn_id: id(), producer_id, producer_epoch, group_id: "g".into(), offsets }, R::OffsetsAddedToTxn { .. });
        if name == "kept" {
            expect!(s, Q::CommitTransaction { txn_id: id(), producer_id, producer_epoch }, R::TransactionCommitted { .. });
        } else {
            expect!(s, Q::AbortTransaction { txn_id: id(), producer_id, producer_epoch }, R::TransactionAborted { .. });
        }
    }
    expect!(s, Q::Consume { topic: t(), partition: 0, offset: 0, max_messages: 10 }, R::Messages { messages }
        if messages.len() == 2 && messages[0].value == "plain" && messages[1].value == "kept");
    expect!(s, Q::GetOffset { consumer_group: "g".into(), topic: t(), partition: 1 }, R::Offset { offset: Some(2) });
    expect!(s, Q::DeleteRecords { topic: t(), partition_offsets: vec![(0, 1), (9, 0)] }, R::RecordsDeleted { results, .. }
        if results[0].low_watermark == 1 && results[0].error.is_none() && results[1].error.is_some());
}
