//! One end of a two-way stream of bytes that outlives its connections.
//!
//! Every packet's header says how much its sender has received, and up to where it has room. Bytes are kept
//! until the peer has them, so after a cut each end goes on from where the other's first header says.

use std::collections::VecDeque;

/// The payload's length, the count of bytes received, and the count that may be received.
const HEADER: usize = 3 * size_of::<u64>();
/// In place of a length: the sender needs nothing more.
const GOODBYE: u64 = u64::MAX;

#[derive(Debug, PartialEq)]
pub struct Malformed;

#[derive(Default)]
pub struct Stream {
    capacity: usize,
    /// What the peer is not known to have. It starts at the position `confirmed`.
    outgoing: VecDeque<u8>,
    confirmed: u64,
    /// What the reader has not taken yet. It ends at the position `received`.
    incoming: VecDeque<u8>,
    received: u64,
    closing: bool,
    peer_has_closed: bool,
    connection: Connection,
}

/// What a cut makes void.
#[derive(Default)]
struct Connection {
    /// Unknown until the peer's first header.
    sent: Option<u64>,
    allowed: u64,
    announced: Option<[u64; 2]>,
    header: Vec<u8>,
    payload_left: usize,
    said_goodbye: bool,
}

impl Stream {
    /// Each direction holds at most `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// Takes as much of `bytes` as there is room for, and says how much.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(self.capacity - self.outgoing.len());
        self.outgoing.extend(&bytes[..count]);
        count
    }

    /// Appends to `bytes` until it has `len` of them, or nothing is left.
    pub fn read(&mut self, bytes: &mut Vec<u8>, len: usize) {
        let count = len.saturating_sub(bytes.len()).min(self.incoming.len());
        append(bytes, &self.incoming, 0, count);
        self.incoming.drain(..count);
    }

    /// Gives up what has not been sent, and tells the peer.
    pub fn close(&mut self) {
        self.closing = true;
    }

    pub fn peer_has_closed(&self) -> bool {
        self.peer_has_closed
    }

    /// The bytes that have reached the peer, and those that have come from it.
    pub fn traffic(&self) -> [u64; 2] {
        [self.confirmed, self.received]
    }

    pub fn reconnected(&mut self) {
        self.connection = Connection::default();
    }

    /// A packet with at most `payload` bytes, if there is anything to say or a sign of life `is_due`.
    pub fn next_packet(&mut self, payload: usize, is_due: bool) -> Option<Vec<u8>> {
        let news = [self.received, self.limit()];
        let link = &mut self.connection;
        if self.closing {
            let is_first = !std::mem::replace(&mut link.said_goodbye, true);
            return (is_first || is_due).then(|| [GOODBYE, news[0], news[1]].map(u64::to_le_bytes).concat());
        }
        let end = link.allowed.min(self.confirmed + self.outgoing.len() as u64);
        let count = link.sent.map_or(0, |sent| payload.min(end.saturating_sub(sent) as usize));
        if count == 0 && link.announced == Some(news) && !is_due {
            return None;
        }
        link.announced = Some(news);
        let mut packet = [count as u64, news[0], news[1]].map(u64::to_le_bytes).concat();
        if let Some(sent) = &mut link.sent {
            append(&mut packet, &self.outgoing, (*sent - self.confirmed) as usize, count);
            *sent += count as u64;
        }
        Some(packet)
    }

    /// Takes in what the connection has delivered. Part of a packet counts, so a link that is often cut still gains.
    pub fn deliver(&mut self, mut bytes: &[u8]) -> Result<(), Malformed> {
        while !bytes.is_empty() {
            let link = &mut self.connection;
            let wanted = if link.payload_left > 0 { link.payload_left } else { HEADER - link.header.len() };
            let (piece, rest) = bytes.split_at(wanted.min(bytes.len()));
            bytes = rest;
            if link.payload_left > 0 {
                link.payload_left -= piece.len();
                self.incoming.extend(piece);
                self.received += piece.len() as u64;
            } else {
                link.header.extend(piece);
                if let &[len, received, limit] = link.header.as_chunks().0 {
                    link.header.clear();
                    self.obey([len, received, limit].map(u64::from_le_bytes))?;
                }
            }
        }
        Ok(())
    }

    fn limit(&self) -> u64 {
        self.received + (self.capacity - self.incoming.len()) as u64
    }

    fn obey(&mut self, [len, received, limit]: [u64; 3]) -> Result<(), Malformed> {
        if len == GOODBYE {
            (self.peer_has_closed, self.closing) = (true, true);
            return Ok(());
        }
        let furthest = self.connection.sent.unwrap_or(self.confirmed + self.outgoing.len() as u64);
        if !(self.confirmed..=furthest).contains(&received) || len > self.limit() - self.received {
            return Err(Malformed);
        }
        self.outgoing.drain(..(received - self.confirmed) as usize);
        self.confirmed = received;
        let link = &mut self.connection;
        link.sent.get_or_insert(received);
        (link.allowed, link.payload_left) = (limit, len as usize);
        Ok(())
    }
}

fn append(bytes: &mut Vec<u8>, ring: &VecDeque<u8>, mut skip: usize, mut count: usize) {
    for half in <[_; 2]>::from(ring.as_slices()) {
        let piece = &half[skip.min(half.len())..(skip + count).min(half.len())];
        bytes.extend(piece);
        (skip, count) = (skip.saturating_sub(half.len()), count - piece.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_once_whatever_is_cut_and_buffers_stay_bounded() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let texts: [Vec<u8>; 2] = [0, 1].map(|_| (0..5000).map(|_| random.u8(..)).collect());
            let mut ends = [0, 1].map(|_| Stream::new(random.usize(1..400)));
            let (mut written, mut read, mut wires) = ([0; 2], [vec![], vec![]], [vec![], vec![]]);
            for turn in 0.. {
                assert!(turn < 2_000_000, "seed {seed} is stuck");
                let (this, other) = if random.bool() { (0, 1) } else { (1, 0) };
                match random.u8(..81) {
                    0..20 => written[this] += ends[this].write(&texts[this][written[this]..]),
                    20..40 => {
                        wires[this].extend(ends[this].next_packet(random.usize(1..99), false).unwrap_or_default())
                    }
                    40..60 => {
                        let count = random.usize(..=wires[this].len());
                        ends[other].deliver(wires[this].drain(..count).as_slice()).unwrap();
                    }
                    60..80 => {
                        let len = read[this].len() + random.usize(..200);
                        ends[other].read(&mut read[this], len);
                    }
                    _ => {
                        wires.iter_mut().for_each(Vec::clear);
                        ends.iter_mut().for_each(Stream::reconnected);
                    }
                }
                assert!(ends.iter().all(|end| end.incoming.len().max(end.outgoing.len()) <= end.capacity));
                if read.iter().all(|text| text.len() >= 5000) {
                    break;
                }
            }
            assert_eq!(read, texts);
        }
    }

    #[test]
    fn a_header_that_overruns_the_buffer_or_confirms_unsent_bytes_is_refused() {
        let deliver = |header: [u64; 3]| Stream::new(10).deliver(&header.map(u64::to_le_bytes).concat());
        assert_eq!(deliver([10, 0, 5]), Ok(()));
        assert_eq!(deliver([11, 0, 5]), Err(Malformed));
        assert_eq!(deliver([0, 1, 5]), Err(Malformed));
    }

    #[test]
    fn a_goodbye_is_repeated_after_a_cut_and_answered() {
        let (mut first, mut second) = (Stream::new(10), Stream::new(10));
        first.close();
        assert!(first.next_packet(5, false).is_some() && first.next_packet(5, false).is_none());
        first.reconnected();
        second.deliver(&first.next_packet(5, false).unwrap()).unwrap();
        first.deliver(&second.next_packet(5, false).unwrap()).unwrap();
        assert!(first.peer_has_closed() && second.peer_has_closed());
    }
}
