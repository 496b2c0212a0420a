//! The sample backends that `examples/quickstart` routes to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// Each backend's name and loopback port.
pub const SAMPLES: [(&str, u16); 2] = [("blue", 9101), ("green", 9102)];

/// Answers every request with `name` and the request's method and path.
pub fn serve(name: &'static str, listener: TcpListener) {
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || answer(name, &stream));
        }
    });
}

fn answer(name: &str, mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream).take(1 << 20);
    let mut head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let request_line = head.next().unwrap_or_default();
    head.for_each(drop);
    let request = request_line.rsplit_once(' ').map_or("", |(request, _version)| request);
    let body = format!("Hello from {name}: {request}\n");
    let length = body.len();
    let headers = "content-type: text/plain\r\nconnection: close";
    write!(stream, "HTTP/1.1 200 OK\r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}")?;
    // Closing with a request body unread would reset the connection.
    io::copy(&mut reader, &mut io::sink()).map(drop)
}
