//! One TLS connection that never blocks.

use std::ffi::c_int;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

/// What the kernel may hold unsent. More would delay acknowledgements behind data on a slow link.
const UNSENT_BYTES: c_int = 1 << 16;

pub struct Connection {
    socket: Socket,
    tls: rustls::Connection,
    /// What has come and has not been used yet.
    pub inbox: Vec<u8>,
    pub last_heard: Instant,
}

/// Hides the vectored write of `TcpStream`, which raises SIGPIPE.
struct Socket(TcpStream);

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Connection {
    pub fn new(socket: TcpStream, tls: impl Into<rustls::Connection>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let (limit, len) = (UNSENT_BYTES, size_of::<c_int>() as libc::socklen_t);
        // SAFETY: the pointer and length are those of `limit`. A kernel that refuses the option is only slower.
        unsafe {
            libc::setsockopt(
                socket.as_raw_fd(),
                libc::IPPROTO_TCP,
                libc::TCP_NOTSENT_LOWAT,
                (&raw const limit).cast(),
                len,
            )
        };
        let mut tls = tls.into();
        // We queue one packet at a time.
        tls.set_buffer_limit(None);
        Ok(Self { socket: Socket(socket), tls, inbox: Vec::new(), last_heard: Instant::now() })
    }

    pub fn has_unsent(&self) -> bool {
        self.tls.wants_write()
    }

    /// Queues `bytes`, and sends what the socket takes. Says whether anything went.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<bool> {
        self.tls.writer().write_all(bytes)?;
        let mut moved = false;
        while self.tls.wants_write() && unless_blocked(self.tls.write_tls(&mut self.socket))?.is_some() {
            moved = true;
        }
        Ok(moved)
    }

    /// Adds to the inbox, and says whether anything came. Errors of TLS have the kind `InvalidData`.
    pub fn receive(&mut self) -> io::Result<bool> {
        match unless_blocked(self.tls.read_tls(&mut self.socket.0))? {
            None => return Ok(false),
            Some(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
            Some(_) => self.last_heard = Instant::now(),
        }
        let state = self.tls.process_new_packets().map_err(|cause| {
            // The alert tells the peer why, if it gets there.
            _ = self.send(&[]);
            io::Error::new(ErrorKind::InvalidData, cause)
        })?;
        let start = self.inbox.len();
        self.inbox.resize(start + state.plaintext_bytes_to_read(), 0);
        self.tls.reader().read_exact(&mut self.inbox[start..])?;
        Ok(true)
    }

    /// Sleeps until the socket is ready, for a millisecond at most.
    pub fn nap(&self) {
        let events = libc::POLLIN | if self.has_unsent() { libc::POLLOUT } else { 0 };
        // SAFETY: one descriptor is passed, and we own it.
        unsafe { libc::poll(&mut libc::pollfd { fd: self.socket.0.as_raw_fd(), events, revents: 0 }, 1, 1) };
    }

    /// Goes on with the handshake until the next `BYTES` bytes have come.
    pub fn expect<const BYTES: usize>(&mut self, limit: Duration) -> io::Result<[u8; BYTES]> {
        let start = Instant::now();
        loop {
            if let Some(&bytes) = self.inbox.first_chunk() {
                self.inbox.drain(..BYTES);
                return Ok(bytes);
            } else if start.elapsed() > limit {
                return Err(io::Error::new(ErrorKind::TimedOut, "the peer did not answer"));
            } else if !(self.receive()? | self.send(&[])?) {
                self.nap();
            }
        }
    }
}
