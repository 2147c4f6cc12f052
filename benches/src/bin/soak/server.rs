//! A faulty TCP server on loopback, and the bounded pool that reaches it.
//!
//! A request is one byte, the tenant. A reply is an HTTP status in two bytes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

pub const TENANTS: u8 = 100;
const CONNECTIONS: usize = 128;

pub struct Pool {
    address: SocketAddr,
    places: Semaphore,
    idle: Mutex<Vec<TcpStream>>,
}

impl Pool {
    /// Starts the server, on a port that the system chooses.
    pub async fn start() -> io::Result<Pool> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let started = Instant::now();
        tokio::spawn(async move {
            loop {
                let (stream, _) = listener.accept().await.expect("the server can accept");
                tokio::spawn(serve(stream, started));
            }
        });
        Ok(Pool { address, places: Semaphore::new(CONNECTIONS), idle: Mutex::default() })
    }

    /// A connection whose request fails or is dropped is closed, never reused.
    pub async fn request(&self, tenant: u8) -> io::Result<u16> {
        let _place = self.places.acquire().await.expect("the pool is never closed");
        let idle = self.idle.lock().unwrap().pop();
        let mut stream = match idle {
            Some(stream) => stream,
            None => TcpStream::connect(self.address).await?,
        };
        stream.write_u8(tenant).await?;
        let status = stream.read_u16().await?;
        self.idle.lock().unwrap().push(stream);
        Ok(status)
    }
}

async fn serve(mut stream: TcpStream, started: Instant) -> io::Result<()> {
    loop {
        let tenant = stream.read_u8().await?;
        // Each tenant in turn is down for two seconds, so that breakers open, probe and close.
        let down = (started.elapsed().as_secs() / 2 + u64::from(tenant)).is_multiple_of(25);
        let status = match rand::random_range(0..10_000) {
            _ if down => 503,
            0..2 => return hang(stream).await,
            2..50 => return Ok(()),
            50..150 => 429,
            150..350 => 400,
            350..850 => 503,
            _ => 200,
        };
        stream.write_u16(status).await?;
    }
}

/// Says nothing until the client gives up.
async fn hang(mut stream: TcpStream) -> io::Result<()> {
    tokio::time::timeout(Duration::from_secs(60), stream.read_u8()).await?.map(drop)
}
