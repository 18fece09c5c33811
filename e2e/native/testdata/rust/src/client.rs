use rivven_client::{Client, ResilientClient, ResilientClientConfig, Result};
use std::fmt::Debug;

fn refused<T: Debug>(result: Result<T>, text: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(text), "{error:?} lacks {text:?}");
}

pub async fn plain(address: &str) -> Result<()> {
    let mut c = Client::connect(address).await?;
    c.ping().await?;
    assert_eq!(c.create_topic("orders", Some(3)).await?, 3);
    assert_eq!(c.create_topic("single", None).await?, 1);
    refused(c.create_topic("orders", None).await, "already exists");
    assert_eq!(c.get_metadata("orders").await?, ("orders".into(), 3));

    assert_eq!(c.publish("single", "first").await?, 0);
    assert_eq!(c.publish("single", vec![7u8; 1 << 20]).await?, 1);
    assert_eq!(c.publish_with_key("single", Some("k"), "third").await?, 2);
    assert_eq!(c.publish_to_partition("orders", 2, None::<&str>, "two").await?, 0);
    refused(c.publish_to_partition("orders", 3, None::<&str>, "x").await, "Partition not found: 3");

    let read = c.consume("single", 0, 0, 10).await?;
    assert_eq!(read.iter().map(|m| m.offset).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!((read[0].key.as_deref(), &read[0].value[..]), (None, &b"first"[..]));
    assert_eq!(read[1].value.len(), 1 << 20);
    assert_eq!(read[2].key.as_deref(), Some(&b"k"[..]));
    assert!(c.consume("single", 0, 3, 10).await?.is_empty());
    assert_eq!(c.get_offset_bounds("single", 0).await?, (0, 3));
    assert_eq!(c.get_offset_for_timestamp("single", 0, read[0].timestamp).await?, Some(0));
    assert_eq!(c.get_offset_for_timestamp("single", 0, read[2].timestamp + 1).await?, None);

    assert_eq!(c.get_offset("billing", "single", 0).await?, None);
    c.commit_offset("billing", "single", 0, 2).await?;
    assert_eq!(c.get_offset("billing", "single", 0).await?, Some(2));
    assert_eq!(c.list_groups().await?, ["billing"]);
    assert_eq!(c.describe_group("billing").await?["single"][&0], 2);
    c.delete_group("billing").await?;
    refused(c.describe_group("billing").await, "not found");

    c.delete_topic("single").await?;
    assert_eq!(c.list_topics().await?, ["orders"]);
    refused(c.consume("single", 0, 0, 1).await, "Topic not found: single");
    Ok(())
}

pub async fn resilient(address: &str) -> Result<()> {
    let config = ResilientClientConfig::builder().bootstrap_servers(vec![address.into()]).build();
    let c = ResilientClient::new(config).await?;
    c.ping().await?;
    assert_eq!(c.create_topic("pooled", Some(1)).await?, 1);
    for offset in 0..20 {
        assert_eq!(c.publish("pooled", offset.to_string()).await?, offset);
    }
    assert_eq!(c.publish_with_key("pooled", Some("k"), "v").await?, 20);
    assert_eq!(c.consume("pooled", 0, 5, 100).await?.len(), 16);
    c.commit_offset("pool", "pooled", 0, 21).await?;
    assert_eq!(c.get_offset("pool", "pooled", 0).await?, Some(21));
    assert_eq!(c.get_offset_bounds("pooled", 0).await?, (0, 21));
    assert_eq!(c.get_metadata("pooled").await?.1, 1);
    c.delete_topic("pooled").await?;
    assert!(c.list_topics().await?.is_empty());
    Ok(())
}

pub async fn logins(address: &str) -> Result<()> {
    let mut c = Client::connect(address).await?;
    c.ping().await?;
    refused(c.list_topics().await, "AUTHENTICATION_REQUIRED");
    refused(c.authenticate("admin", "wrong").await, "AUTHENTICATION_FAILED");
    let session = c.authenticate("admin", "pässword").await?;
    assert_eq!((session.session_id.len(), session.expires_in), (64, 3600));
    assert_eq!(c.publish("private", "first").await?, 0);

    let mut c = Client::connect(address).await?;
    refused(c.authenticate_scram("admin", "wrong").await, "wrong user name or password");
    refused(c.authenticate_scram("nobody", "wrong").await, "wrong user name or password");
    assert_eq!(c.authenticate_scram("admin", "pässword").await?.expires_in, 3600);
    assert_eq!(c.consume("private", 0, 0, 10).await?.len(), 1);
    Ok(())
}
