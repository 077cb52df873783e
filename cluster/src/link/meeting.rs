//! How two clusters find each other, at first and after a cut.
//!
//! Inside TLS, the caller sends the protocol's name, a random number that stands for its job, and whether it has
//! been admitted before. The listener answers with one byte.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, ServerConfig, ServerConnection};
use tenon::machine::warn;

use super::{Connection, Credentials, Link, Manager, Settings, credentials};
use crate::error::{Error, Result};
use crate::host;

const PROTOCOL: [u8; 8] = *b"tenon/01";
const ADMITTED: u8 = 0;
const GIVEN_UP: u8 = 1;
const OTHER_PROTOCOL: u8 = 2;
/// Further callers wait in the kernel's queue.
const MAX_HANDSHAKES: usize = 64;

type JobNumber = [u8; 16];

/// `HOST:PORT`, or a port on loopback.
fn resolve(address: &str) -> io::Result<Vec<SocketAddr>> {
    match address.parse() {
        Ok(port) => Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]),
        Err(_) => address.to_socket_addrs().map(Iterator::collect),
    }
}

fn bad_address(address: &str, cause: io::Error) -> Error {
    Error::link(format_args!("cannot use the address {address:?} (PORT or HOST:PORT): {cause}"))
}

/// A link to the master at `address`. It connects in the background.
pub fn dial(address: &str, credentials: Credentials, settings: Settings) -> Result<Link> {
    let mut addresses = resolve(address).map_err(|cause| bad_address(address, cause))?.into_iter().cycle();
    let (job, mut was_admitted): (JobNumber, _) = (credentials::random()?, false);
    let redial = move || {
        let mut attempt = || {
            let address = addresses.next().ok_or(ErrorKind::NotFound)?;
            let tls = ClientConnection::new(Arc::clone(&credentials.client), ServerName::from(address.ip()));
            let socket = TcpStream::connect_timeout(&address, settings.silence())?;
            let mut connection = Connection::new(socket, tls.map_err(io::Error::other)?)?;
            connection.send(&[&PROTOCOL[..], &job, &[was_admitted.into()]].concat())?;
            io::Result::Ok((connection.expect(settings.silence())?, connection))
        };
        match attempt() {
            Ok(([ADMITTED], connection)) => {
                was_admitted = true;
                Ok(Ok(connection))
            }
            Ok(([GIVEN_UP], _)) => Err(Error::link("the master has given this cluster up, or has been restarted")),
            Ok(_) => Err(Error::link("the master runs a version of Tenon with another protocol")),
            Err(cause) if cause.kind() == ErrorKind::InvalidData && !was_admitted => {
                Err(Error::link(format_args!("the peer does not have the same credentials: {cause}")))
            }
            Err(cause) => Ok(Err(cause)),
        }
    };
    Link::start(settings, None, Some(Box::new(redial)))
}

/// A peer that has proved that it has the credentials.
struct Caller {
    connection: Connection,
    job: JobNumber,
    was_admitted: bool,
}

type Greeting = (SocketAddr, io::Result<Caller>);

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    tls: Arc<ServerConfig>,
    settings: Settings,
    greetings: (Sender<Greeting>, Receiver<Greeting>),
    handshakes: usize,
    links: HashMap<JobNumber, Manager>,
}

impl Listener {
    pub fn open(address: &str, credentials: Credentials, settings: Settings) -> Result<Self> {
        let bind = || {
            let socket = TcpListener::bind(&resolve(address)?[..])?;
            socket.set_nonblocking(true)?;
            Ok((socket.local_addr()?, socket))
        };
        let (address, socket) = bind().map_err(|cause| bad_address(address, cause))?;
        let tls = credentials.server;
        Ok(Self { socket, address, tls, settings, greetings: channel(), handshakes: 0, links: HashMap::new() })
    }

    /// Serves callers without waiting for any. Returns a cluster that is new, and where it calls from.
    pub fn poll(&mut self) -> Option<(Link, SocketAddr)> {
        if self.handshakes < MAX_HANDSHAKES
            && let Ok((socket, peer)) = self.socket.accept()
        {
            let (tls, settings, greetings) = (Arc::clone(&self.tls), self.settings, self.greetings.0.clone());
            let greet = move || _ = greetings.send((peer, greet(socket, tls, settings)));
            self.handshakes += usize::from(host::spawn("tenon-greet", greet).is_ok());
        }
        let (peer, caller) = self.greetings.1.try_recv().ok()?;
        self.handshakes -= 1;
        match caller {
            Ok(caller) => Some((self.admit(caller)?, peer)),
            Err(cause) if cause.kind() == ErrorKind::InvalidData => {
                warn(format_args!("refused {peer}: {cause}"));
                None
            }
            // The link was cut, and the peer will call again.
            Err(_) => None,
        }
    }

    fn admit(&mut self, Caller { mut connection, job, was_admitted }: Caller) -> Option<Link> {
        let known = self.links.get(&job);
        let is_welcome = known.map_or(!was_admitted, |manager| manager.state().end.is_none());
        connection.send(&[if is_welcome { ADMITTED } else { GIVEN_UP }]).ok().filter(|_| is_welcome)?;
        if let Some(manager) = known {
            manager.state().replacement = Some(connection);
            return None;
        }
        let link = Link::start(self.settings, Some(connection), None).inspect_err(|cause| warn(cause)).ok()?;
        self.links.insert(job, link.manager.clone());
        Some(link)
    }
}

fn greet(socket: TcpStream, tls: Arc<ServerConfig>, settings: Settings) -> io::Result<Caller> {
    let mut connection = Connection::new(socket, ServerConnection::new(tls).map_err(io::Error::other)?)?;
    if connection.expect(settings.silence())? != PROTOCOL {
        connection.send(&[OTHER_PROTOCOL])?;
        return Err(io::Error::new(ErrorKind::InvalidData, "it speaks another protocol"));
    }
    let job = connection.expect(settings.silence())?;
    let was_admitted = connection.expect(settings.silence())? != [0];
    Ok(Caller { connection, job, was_admitted })
}
