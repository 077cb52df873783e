//! A worker: a thread that multiplies pairs of blocks, and on ranks other than 0 the loop that feeds it.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use tenon::matrix::{C32, C64};

use super::job::{Job, panels_of};
use super::message::{HEADER_BYTES, Message};
use crate::error::Result;
use crate::host::{self, host};
use crate::memory::{Spares, bytes_of};
use crate::mpi::{Comm, Naps, Posted, Tag};
use crate::planning::schedule::Tile;

/// Passes orders to the calculator and its replies back, so that blocks travel while it computes.
pub(super) fn serve(comm: &Comm, calculator: &Calculator) {
    let (mut replies, mut naps) = (Vec::<Posted<u8>>::new(), Naps::default());
    loop {
        while let Some((_, order)) = comm.poll(Tag::Order, || calculator.spares.take()) {
            if matches!(Message::decode(&order, None), Ok((Message::Stop, _))) {
                return;
            }
            calculator.give(order);
        }
        if let Some(reply) = calculator.reply_within(naps.next()) {
            replies.push(comm.post(reply, 0, Tag::Reply));
            naps.reset();
        }
        replies.retain_mut(|reply| !reply.is_done());
    }
}

/// A thread that answers each step with `StepDone`, or with the finished tile.
pub struct Calculator {
    orders: Sender<Vec<u8>>,
    replies: Receiver<Vec<u8>>,
    /// The buffers of orders that are done.
    pub(super) spares: Spares,
}

impl Calculator {
    pub(super) fn start() -> Result<Self> {
        let ((orders, inbox), (outbox, replies)) = (channel::<Vec<u8>>(), channel());
        let spares = Spares::default();
        let used = spares.clone();
        host::spawn("tenon-blocks", move || {
            let (mut job, mut sums) = (None, Vec::new());
            for order in inbox {
                match (Message::decode(&order, job.as_ref()), job) {
                    (Ok((Message::Job(new), _)), _) => job = Some(new),
                    (Ok((Message::Step(tile, step), blocks)), Some(job)) => {
                        multiply(&job, tile, step, blocks, &mut sums);
                        used.put(order);
                        let is_last = step + 1 == job.steps();
                        _ = outbox.send(if is_last { std::mem::take(&mut sums) } else { Message::StepDone.encode(0) });
                    }
                    _ => unreachable!("the pool sends its job, and then steps of it"),
                }
            }
        })?;
        Ok(Self { orders, replies, spares })
    }

    pub(super) fn give(&self, order: Vec<u8>) {
        self.orders.send(order).expect("the calculator lives as long as its orders");
    }

    pub(super) fn reply_within(&self, limit: Duration) -> Option<Vec<u8>> {
        let reply = self.replies.recv_timeout(limit);
        assert!(reply != Err(RecvTimeoutError::Disconnected), "the calculator lives as long as its orders");
        reply.ok()
    }
}

/// Adds the product of a pair of blocks to `sums`, which is the tile's `Finished` message. Step 0 starts it.
fn multiply(job: &Job, tile: Tile, step: usize, blocks: &[u8], sums: &mut Vec<u8>) {
    let tile_bytes = job.bytes(job.tile_ranges(tile));
    if step == 0 {
        *sums = Message::Finished(tile).encode(tile_bytes);
        sums.resize(HEADER_BYTES + tile_bytes, 0);
    }
    let stored = panels_of(tile).map(|panel| job.block_ranges(panel, step));
    let ([lda, ldb], [m, n]) = (stored.each_ref().map(|[rows, _]| rows.len() as i64), job.tile_ranges(tile));
    let [m, n, k] = [m, n, job.step_range(step)].map(|range| range.len() as i64);
    let ((a, b), c) = (blocks.split_at(job.bytes(stored[0].clone())), &mut sums[HEADER_BYTES..]);
    // A complex one begins with a real one.
    let (single, double) = ([C32::ONE], [C64::ONE]);
    let is_single = job.precision.bytes() == if job.precision.is_complex() { 8 } else { 4 };
    let one = if is_single { bytes_of(&single) } else { bytes_of(&double) }.as_ptr();
    assert!(c.len() == tile_bytes && [blocks, c].iter().all(|bytes| bytes.as_ptr().cast::<f64>().is_aligned()));
    let (gemm, [flag_a, flag_b]) = (host().gemm[job.precision as usize], &job.flags);
    // SAFETY: decoding has checked that the blocks have these shapes, and all are aligned, as malloc leaves them.
    unsafe { gemm(flag_a, flag_b, &m, &n, &k, one, a.as_ptr(), &lda, b.as_ptr(), &ldb, one, c.as_mut_ptr(), &m) }
}
