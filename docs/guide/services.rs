//! Stand-ins for the three services that the guide's agent calls. Each prints the requests that it
//! gets, and fails as real services do.

// The guide's first steps do not read all of a `Chunk`.
#![allow(dead_code)]

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, anyhow, bail};
use futures_util::{Stream, stream};
use resilient_tools::Usage;

/// Says what an order was for. Its first request gets a 503.
pub async fn orders(order: u32) -> Result<String> {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    if REQUESTS.fetch_add(1, Ordering::Relaxed) == 0 {
        println!("[orders] 503");
        bail!("503 Service Unavailable");
    }
    println!("[orders] found {order}");
    Ok("kettle".to_owned())
}

/// Refunds an order, once for each key. Whenever it pays, its reply is lost.
pub async fn payments(order: u32, key: Option<String>) -> Result<()> {
    static PAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut paid = PAID.lock().unwrap();
    if let Some(key) = key.as_ref().filter(|key| paid.contains(key)) {
        println!("[payments] already paid under key {key}");
        return Ok(());
    }
    paid.extend(key);
    println!("[payments] paid {order}, but the reply is lost");
    bail!("connection reset by peer")
}

/// A piece of a model's answer. The last one says what the request used.
pub struct Chunk {
    pub model: String,
    pub text: String,
    pub usage: Option<Usage>,
}

/// Streams an answer. The model `large` accepts the request, and then reports an overload.
pub async fn model(model: &str, item: &str) -> Result<impl Stream<Item = Result<Chunk>> + use<>> {
    if model == "large" {
        println!("[{model}] overloaded");
        return Ok(stream::iter(vec![Err(anyhow!("the model is overloaded"))]));
    }
    println!("[{model}] answering");
    let chunk = |text: &str, usage| Ok(Chunk { model: model.into(), text: text.into(), usage });
    Ok(stream::iter(vec![
        chunk("We have refunded your ", None),
        chunk(item, None),
        chunk(".\n", Some(Usage::new(290, 10))),
    ]))
}
