//! The communication manager: messages between clusters, over a link that may be slow and often cut.
//!
//! Each link has a thread that moves packets between two bounded buffers and the connection of the moment.
//! The caller only copies to and from those buffers, so it never waits for the network.

mod connection;
mod credentials;
mod meeting;

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use connection::Connection;
pub use credentials::Credentials;
pub use meeting::{Listener, dial};

use crate::error::{Error, Result};
use crate::host;
use crate::planning::stream::Stream;

const HEARTBEAT: Duration = Duration::from_millis(200);
const LENGTH_BYTES: usize = size_of::<u64>();

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub packet_bytes: usize,
    /// For each direction.
    pub buffer_bytes: usize,
    /// A connection on which nothing comes for so long counts as cut.
    pub silence_seconds: f64,
    /// A peer from which nothing comes for so long counts as lost.
    pub patience_seconds: f64,
}

impl Settings {
    pub const DEFAULT: Self =
        Self { packet_bytes: 1 << 16, buffer_bytes: 1 << 23, silence_seconds: 10.0, patience_seconds: 120.0 };

    pub fn check(&self) -> Result<()> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(Error::argument(rule)) };
        require((64..=1 << 24).contains(&self.packet_bytes), "a packet must have 64 bytes to 16 MiB")?;
        require((1 << 10..=1 << 32).contains(&self.buffer_bytes), "a buffer must have 1 KiB to 4 GiB")?;
        let is_sensible = |seconds| (0.5..=1e7).contains(&seconds);
        require(
            is_sensible(self.silence_seconds) && is_sensible(self.patience_seconds),
            "silence and patience must be from 0.5 to 1e7 seconds",
        )
    }

    fn silence(&self) -> Duration {
        Duration::from_secs_f64(self.silence_seconds.min(self.patience_seconds))
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.patience_seconds)
    }
}

/// What a link's thread and its owner share.
struct State {
    stream: Stream,
    /// A newer connection from the same peer.
    replacement: Option<Connection>,
    connections: usize,
    /// Why the thread has ended, or is to end.
    end: Option<Result<()>>,
}

#[derive(Clone)]
struct Manager {
    state: Arc<Mutex<State>>,
    settings: Settings,
}

/// Gets a new connection, or none for now. An error is final.
type Reconnect = Box<dyn FnMut() -> Result<io::Result<Connection>> + Send>;

impl Manager {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, mut redial: Option<Reconnect>) -> Result<()> {
        let (mut last_heard, mut trouble) = (Instant::now(), io::Error::from(ErrorKind::NotConnected));
        let mut pause = Duration::ZERO;
        while self.state().end.is_none() && !self.state().stream.peer_has_closed() {
            let offered = self.state().replacement.take().map(Ok);
            match if let Some(redial) = &mut redial { Some(redial()?) } else { offered } {
                Some(Ok(mut connection)) => {
                    trouble = self.serve(&mut connection).err().unwrap_or(trouble);
                    (last_heard, pause) = (connection.last_heard, Duration::ZERO);
                    continue;
                }
                Some(Err(cause)) => (trouble, pause) = (cause, (2 * pause).min(Duration::from_secs(1))),
                None => {}
            }
            if last_heard.elapsed() > self.settings.patience() {
                return Err(Error::link(format_args!(
                    "no contact for {} s: {trouble}",
                    self.settings.patience_seconds
                )));
            }
            pause = pause.max(Duration::from_millis(5));
            std::thread::sleep(pause);
        }
        Ok(())
    }

    /// Uses a connection until it fails, or is no longer wanted.
    fn serve(&self, connection: &mut Connection) -> io::Result<()> {
        let mut state = self.state();
        state.stream.reconnected();
        state.connections += 1;
        drop(state);
        let mut last_sent = Instant::now();
        loop {
            let mut state = self.state();
            if state.stream.deliver(connection.inbox.drain(..).as_slice()).is_err() {
                state.end = Some(Err(Error::link("the peer sent a malformed packet")));
            }
            let is_over = state.end.is_some() || state.replacement.is_some() || state.stream.peer_has_closed();
            let is_due = last_sent.elapsed() > HEARTBEAT;
            let has_turn = !connection.has_unsent() || state.stream.peer_has_closed();
            let packet = has_turn.then(|| state.stream.next_packet(self.settings.packet_bytes, is_due)).flatten();
            drop(state);
            if packet.is_some() {
                last_sent = Instant::now();
            }
            // What has come may explain a failure to send, so it is read first.
            let sent = connection.send(&packet.unwrap_or_default()).unwrap_or(false);
            if is_over {
                return Ok(());
            }
            if !connection.receive()? && !sent {
                if connection.last_heard.elapsed() > self.settings.silence() {
                    return Err(io::Error::new(ErrorKind::TimedOut, "the connection went silent"));
                }
                connection.nap();
            }
        }
    }
}

/// Messages to and from one other cluster. Each arrives once and in order, or the link ends.
pub struct Link {
    manager: Manager,
    thread: Option<JoinHandle<()>>,
    /// Lengths and messages that wait for room in the buffer. The first is there up to `copied`.
    waiting: VecDeque<Vec<u8>>,
    copied: usize,
    arriving_len: Option<usize>,
    arriving: Vec<u8>,
}

impl Link {
    fn start(settings: Settings, first: Option<Connection>, redial: Option<Reconnect>) -> Result<Self> {
        let state = State { stream: Stream::new(settings.buffer_bytes), replacement: first, connections: 0, end: None };
        let manager = Manager { state: Arc::new(state.into()), settings };
        let own = manager.clone();
        let thread = host::spawn("tenon-link", move || {
            let end = own.run(redial);
            own.state().end.get_or_insert(end);
        })?;
        let waiting = VecDeque::new();
        Ok(Self { manager, thread: Some(thread), waiting, copied: 0, arriving_len: None, arriving: Vec::new() })
    }

    /// Queues a message. [`Self::flush`] sends it, and callers keep the queue short.
    pub fn send(&mut self, message: Vec<u8>) {
        self.waiting.extend([(message.len() as u64).to_le_bytes().to_vec(), message]);
    }

    /// Moves what fits into the buffer, and says how many messages still wait.
    pub fn flush(&mut self) -> usize {
        let mut state = self.manager.state();
        while let Some(first) = self.waiting.front() {
            self.copied += state.stream.write(&first[self.copied..]);
            if self.copied < first.len() {
                break;
            }
            self.copied = 0;
            self.waiting.pop_front();
        }
        self.waiting.len().div_ceil(2)
    }

    /// The next message, if all of it has come.
    pub fn receive(&mut self, longest: usize) -> Result<Option<Vec<u8>>> {
        let mut state = self.manager.state();
        if self.arriving_len.is_none() {
            state.stream.read(&mut self.arriving, LENGTH_BYTES);
            let Some(len) = self.arriving.first_chunk().map(|&bytes| u64::from_le_bytes(bytes) as usize) else {
                return Ok(None);
            };
            if len > longest {
                return Err(Error::link(format_args!("the peer sent a message of {len} bytes")));
            }
            (self.arriving_len, self.arriving) = (Some(len), Vec::with_capacity(len));
        }
        state.stream.read(&mut self.arriving, self.arriving_len.unwrap_or(0));
        Ok(self.arriving_len.take_if(|len| *len == self.arriving.len()).map(|_| std::mem::take(&mut self.arriving)))
    }

    /// Tells the peer that nothing more is needed. What it has not received is dropped.
    pub fn close(&mut self) {
        self.manager.state().stream.close();
    }

    /// Success once the peer has closed, or the reason why it is lost.
    pub fn end(&self) -> Option<Result<()>> {
        self.manager.state().end.clone()
    }

    /// The bytes sent and received.
    pub fn traffic(&self) -> [u64; 2] {
        self.manager.state().stream.traffic()
    }

    pub fn reconnections(&self) -> usize {
        self.manager.state().connections.saturating_sub(1)
    }

    /// Stops serving the peer, which then learns that it has been given up.
    pub fn abandon(&self, cause: Error) {
        self.manager.state().end.get_or_insert(Err(cause));
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.manager.state().end.get_or_insert(Ok(()));
        self.thread.take().map(JoinHandle::join);
    }
}
