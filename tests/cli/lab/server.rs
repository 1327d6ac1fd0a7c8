//! An HTTP server on loopback whose answers come from a closure: the base of every mock model.

use std::io::Write as _;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The body as JSON, or null if it is something else.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

pub enum Response {
    Http {
        status: u16,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// Keeps the connection open, and silent, until the server is dropped.
    Hang,
}

impl Response {
    pub fn json(status: u16, body: &Value) -> Self {
        Self::Http {
            status,
            headers: vec![("content-type".into(), "application/json".into())],
            body: body.to_string().into(),
        }
    }

    pub fn with_headers(mut self, more: Vec<(String, String)>) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.extend(more);
        }
        self
    }

    /// Server-sent events, each named by its `type` if it has one.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let frame = |event: Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let body = String::from_iter(events.into_iter().map(frame)).into();
        Self::Http {
            status: 200,
            headers: vec![("content-type".into(), "text/event-stream".into())],
            body,
        }
    }
}

pub struct Server {
    http: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Each request is answered on a thread of its own, so `answer` may block.
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (listener, seen, answer) = (http.clone(), requests.clone(), Arc::new(answer));
        thread::spawn(move || {
            let hanging = Arc::new(Mutex::new(Vec::new()));
            for mut incoming in listener.incoming_requests() {
                let (seen, answer, hanging) = (seen.clone(), answer.clone(), hanging.clone());
                thread::spawn(move || {
                    let Some(request) = read(&mut incoming) else {
                        return;
                    };
                    seen.lock().unwrap().push(request.clone());
                    match answer(&request) {
                        Response::Hang => hanging.lock().unwrap().push(incoming),
                        Response::Http {
                            status,
                            headers,
                            body,
                        } => {
                            send(incoming, status, &headers, &body);
                        }
                    }
                });
            }
        });
        Self { http, requests }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.http.server_addr())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

/// `None` if the client went away in the middle, as a killed agent does.
fn read(incoming: &mut tiny_http::Request) -> Option<Request> {
    // The body of a request for a WebSocket would never end.
    let body = match incoming.method() {
        tiny_http::Method::Get => String::new(),
        _ => std::io::read_to_string(incoming.as_reader()).ok()?,
    };
    let pair = |header: &tiny_http::Header| (header.field.to_string(), header.value.to_string());
    Some(Request {
        method: incoming.method().to_string(),
        path: incoming.url().to_owned(),
        headers: incoming.headers().iter().map(pair).collect(),
        body,
    })
}

/// Asks the client to close the connection. `tiny_http` gives each open connection a pooled thread,
/// and in a burst can queue a new connection behind an idle one for as long as that stays open.
fn send(incoming: tiny_http::Request, status: u16, headers: &[(String, String)], body: &[u8]) {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let mut socket = incoming.into_writer();
    let response = format!(
        "HTTP/1.1 {status} {}\r\n{headers}content-length: {}\r\n\
         connection: close\r\n\r\n",
        tiny_http::StatusCode(status).default_reason_phrase(),
        body.len(),
    );
    // A client that has been killed is no fault of the server's.
    let _ = socket
        .write_all(&[response.as_bytes(), body].concat())
        .and_then(|()| socket.flush());
}
