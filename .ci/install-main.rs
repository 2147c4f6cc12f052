
// The first request gets a 503 and the second an answer, so only a retry gets through.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async move {
        for status in ["503 Service Unavailable", "200 OK"] {
            let (mut stream, _) = listener.accept().await?;
            let mut request = Vec::new();
            while !request.ends_with(b"printer") {
                request.push(stream.read_u8().await?);
            }
            let reply = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\nfound");
            stream.write_all(reply.as_bytes()).await?;
        }
        anyhow::Ok(())
    });
    let wiki = Wiki { client: reqwest::Client::builder().no_proxy().build()?, url };
    assert_eq!(wiki.search("printer").await?, "found");

    let shipped = resilient_tools::policies::Http::decide(&resilient_tools::Kind::RateLimited);
    assert!(shipped.action().is_retry());
    println!("the README's function works");
    Ok(())
}
