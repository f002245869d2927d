//! A name server that knows only the names that a test gives it.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct DnsServer {
    pub address: SocketAddr,
    records: Arc<Mutex<HashMap<String, Vec<Ipv4Addr>>>>,
    asked: Arc<Mutex<Vec<String>>>,
    ignored: Arc<Mutex<Vec<String>>>,
}

impl DnsServer {
    pub fn on(address: &str) -> Self {
        let socket = UdpSocket::bind(address).unwrap();
        let server = Self {
            address: socket.local_addr().unwrap(),
            records: Arc::default(),
            asked: Arc::default(),
            ignored: Arc::default(),
        };
        let own = server.clone();
        std::thread::spawn(move || {
            let mut query = [0; 1500];
            while let Ok((length, client)) = socket.recv_from(&mut query) {
                if let Some(reply) = own.reply(&query[..length]) {
                    let _ = socket.send_to(&reply, client);
                }
            }
        });
        server
    }

    /// With no address, the name is forgotten.
    pub fn set(&self, name: &str, addresses: &[&str]) {
        let addresses = addresses
            .iter()
            .map(|address| address.parse().unwrap())
            .collect();
        self.records
            .lock()
            .unwrap()
            .insert(name.to_lowercase(), addresses);
    }

    /// Names with this ending get no reply at all.
    pub fn ignore(&self, ending: &str) {
        self.ignored.lock().unwrap().push(ending.to_owned());
    }

    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }

    fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let (mut labels, mut at) = (Vec::new(), 12);
        while *query.get(at)? != 0 {
            let end = at + 1 + usize::from(query[at]);
            labels.push(String::from_utf8_lossy(query.get(at + 1..end)?).to_lowercase());
            at = end;
        }
        let name = labels.join(".");
        if (self.ignored.lock().unwrap().iter()).any(|ending| name.ends_with(ending)) {
            return None;
        }
        let known = self
            .records
            .lock()
            .unwrap()
            .get(&name)
            .cloned()
            .unwrap_or_default();
        self.asked.lock().unwrap().push(name);
        let answers = if query.get(at + 1..at + 3)? == [0, 1] {
            &known[..]
        } else {
            &[]
        };
        let mut reply = query.get(..at + 5)?.to_vec();
        let code = if known.is_empty() { 3 } else { 0 };
        reply[2..12].copy_from_slice(&[
            0x85,
            0x80 | code,
            0,
            1,
            0,
            answers.len() as u8,
            0,
            0,
            0,
            0,
        ]);
        for address in answers {
            // The name by pointer, type A, class IN, a TTL of 0, and four bytes.
            reply.extend(
                [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]
                    .into_iter()
                    .chain(address.octets()),
            );
        }
        Some(reply)
    }
}
