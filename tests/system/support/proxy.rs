//! Loopback addresses that misbehave: a link that loses replies, and one where nobody listens.

use tokio::io;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// Forwards connections to one server.
pub(crate) struct Proxy {
    pub(crate) addr: String,
    loses_replies: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    /// Requests get through, and nothing comes back.
    pub(crate) async fn losing_replies(server: &str) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let addr = listener.local_addr().unwrap().to_string();
        let (loses_replies, mode) = watch::channel(true);
        let server = server.to_owned();
        let task = tokio::spawn(async move {
            let mut links = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                links.spawn(forward(client, server.clone(), mode.clone()));
            }
        });
        Proxy { addr, loses_replies, _task: AbortOnDropHandle::new(task) }
    }

    /// Cuts the connections that are open. Later ones work.
    pub(crate) fn heal(&self) {
        self.loses_replies.send_replace(false);
    }
}

async fn forward(
    mut client: TcpStream,
    server: String,
    mut mode: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    if *mode.borrow_and_update() {
        tokio::select! {
            copied = io::copy(&mut client, &mut server) => copied.map(drop),
            _ = mode.changed() => Ok(()),
        }
    } else {
        io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}

/// Refuses connections. It stays bound, so that no other test's server can be given its port.
pub(crate) struct DeadAddress {
    pub(crate) addr: String,
    _socket: TcpSocket,
}

impl DeadAddress {
    pub(crate) fn new() -> DeadAddress {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        DeadAddress { addr: socket.local_addr().unwrap().to_string(), _socket: socket }
    }
}
