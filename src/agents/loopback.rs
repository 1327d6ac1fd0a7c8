//! The HTTP server on loopback that stands in for a model's API during a probe.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;

use tiny_http::{Request, Server};

pub struct ModelServer(Arc<Server>);

impl ModelServer {
    /// `answer` returns server-sent events, or `None` for a request that is not for the model. It
    /// may block, because each request has a thread of its own.
    pub fn start(
        answer: impl Fn(&mut Request) -> Option<String> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let server = Arc::new(Server::http("127.0.0.1:0").map_err(io::Error::other)?);
        let (listener, answer) = (server.clone(), Arc::new(answer));
        thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let answer = answer.clone();
                thread::spawn(move || match answer(&mut request) {
                    Some(events) => respond(request, "200 OK", &events),
                    None => respond(request, "404 Not Found", ""),
                });
            }
        });
        Ok(Self(server))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.server_addr())
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

/// Written by hand for the sake of `connection: close`, which `tiny_http` will not send. In a burst
/// it can queue a new connection behind an idle one, for as long as that stays open.
fn respond(request: Request, status: &str, body: &str) -> io::Result<()> {
    let mut socket = request.into_writer();
    let headers = format!(
        "content-type: text/event-stream\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    write!(socket, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")?;
    socket.flush()
}
