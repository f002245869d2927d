//! Just enough of an HTTP server, and of a TCP relay, for stand-ins on loopback.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

const ENDLESS: u16 = 1;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    /// The query, and a form-encoded body.
    pub form: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// The connection is closed with no answer.
    pub fn dropped() -> Self {
        Self::new(0, "")
    }

    /// The body is this, again and again.
    pub fn endless(body: impl Into<Vec<u8>>) -> Self {
        Self::new(ENDLESS, body)
    }

    /// With `Transfer-Encoding`, the body goes as one chunk, and its length is not stated.
    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.push((header, value.to_owned()));
        self
    }
}

/// Handles each connection on a thread of its own, and returns the port.
pub fn listen(
    address: &str,
    handle: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind(address).unwrap();
    // A fleet overflows the usual queue of 128, and each dropped connection costs a second.
    socket2::SockRef::from(&listener).listen(4096).unwrap();
    let (port, handle) = (listener.local_addr().unwrap().port(), Arc::new(handle));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            std::thread::spawn(move || stream.set_nodelay(true).and_then(|()| handle(stream)));
        }
    });
    port
}

pub fn serve(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> u16 {
    listen("127.0.0.1:0", move |stream| converse(stream, &answer))
}

/// Answers each request of one connection.
pub fn converse(
    stream: impl Read + Write,
    answer: impl Fn(&Request) -> Response,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let response = answer(&read_request(&mut reader)?);
        let stream = reader.get_mut();
        if response.status == ENDLESS {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                stream.write_all(&response.body)?;
            }
        }
        if response.status == 0 {
            return Ok(());
        }
        let headers: String = response
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let (status, length) = (response.status, response.body.len());
        let (head, tail) = if headers.contains("Transfer-Encoding") {
            (format!("{headers}\r\n{length:x}\r\n"), "\r\n0\r\n\r\n")
        } else {
            (format!("Content-Length: {length}\r\n{headers}\r\n"), "")
        };
        let head = format!("HTTP/1.1 {status} X\r\n{head}");
        stream.write_all(&[head.as_bytes(), &response.body, tail.as_bytes()].concat())?;
        stream.flush()?;
    }
}

pub fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let header = |one: &httparse::Header| {
        (
            one.name.to_lowercase(),
            String::from_utf8_lossy(one.value).into_owned(),
        )
    };
    let headers: HashMap<_, _> = parsed.headers.iter().map(header).collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body)?;
    let target = parsed.path.unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_form = headers
        .get("content-type")
        .is_some_and(|kind| kind.contains("form-urlencoded"));
    let form = url::form_urlencoded::parse(if is_form { &body } else { query.as_bytes() })
        .into_owned()
        .collect();
    Ok(Request {
        method: parsed.method.unwrap().to_owned(),
        path: path.to_owned(),
        headers,
        form,
        body,
    })
}

/// Copies both ways until both sides have finished.
pub fn relay(one: &TcpStream, other: &TcpStream) -> io::Result<()> {
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    other.set_nodelay(true)?;
    std::thread::scope(|scope| {
        scope.spawn(|| pump(one, other));
        pump(other, one);
    });
    Ok(())
}
