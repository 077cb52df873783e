//! A device made of host memory, for testing without a GPU.
//!
//! It is as unhelpful as a GPU may be. Queued work runs only when the host polls, lanes advance in
//! a random order, an upload lands no sooner than something waits for it, and new memory is NaN.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::{
    Body, Buffer, Description, Device, Emulation, Fault, Fence, Injection, Kernel, LANES, Loan, Rect, Stage, Tile,
    Window, lock,
};

/// A copy moves this share of the memory, within these bounds, so that tests cut tiles into several copies.
const CHUNKS: usize = 64;
const CHUNK_BYTES: [usize; 2] = [512, 16 << 10];
/// What the first device claims, so that policies give it work. The second claims half, the third a third.
const CLAIMED_GFLOPS: f64 = 400.0;
const WORD: usize = size_of::<u128>();

pub struct Emulated<'a> {
    description: Description,
    body: Body<'a>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Words as large as any scalar, for the alignment.
    memory: Vec<u128>,
    uploads: VecDeque<Upload>,
    landed: Fence,
    lanes: [VecDeque<Launch>; LANES],
    fault: Option<Injection>,
    dead: Option<Fault>,
    dice: u64,
}

struct Upload {
    staged: Vec<u8>,
    to: Buffer,
    part: Rect,
}

struct Launch {
    kernel: Kernel,
    operands: Vec<Window>,
    after: Fence,
}

impl<'a> Emulated<'a> {
    /// The device at `index` among its kind, which runs its kernels by calling `body`.
    pub fn start(index: usize, Emulation { memory, fault }: Emulation, body: Body<'a>) -> Result<Self, Fault> {
        let mut state = State { fault, dice: index as u64, ..State::default() };
        state.attempt(Stage::Start)?;
        let description = Description {
            name: "emulated".into(),
            capacity_bytes: memory,
            free_bytes: memory,
            chunk_bytes: (memory / CHUNKS).clamp(CHUNK_BYTES[0], CHUNK_BYTES[1]),
            gflops: CLAIMED_GFLOPS / (index + 1) as f64,
            single_speedup: 2.0,
        };
        Ok(Self { description, body, state: Mutex::new(state) })
    }
}

impl Device for Emulated<'_> {
    fn description(&self) -> &Description {
        &self.description
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        let state = &mut *lock(&self.state);
        let words = bytes.div_ceil(WORD);
        let refused = state.fault.is_some_and(|fault| fault.stage == Stage::Alloc);
        if refused || bytes > self.description.free_bytes || state.memory.try_reserve_exact(words).is_err() {
            return Err(Fault::OutOfMemory);
        }
        state.memory.resize(words, u128::MAX);
        Ok(())
    }

    fn upload(&self, _worker: usize, from: &Loan, to: Buffer) -> Result<Fence, Fault> {
        let mut staged = vec![u8::MAX; from.bytes()];
        from.gather(&mut staged);
        let mut state = lock(&self.state);
        state.check()?;
        state.uploads.push_back(Upload { staged, to, part: from.part().clone() });
        Ok(state.landed + state.uploads.len() as Fence)
    }

    fn download(&self, _worker: usize, from: &Window, deliver: &mut dyn FnMut(&[u8])) -> Result<(), Fault> {
        let mut staged = vec![u8::MAX; from.buffer.layout.of_part(&from.part).bytes()];
        let mut state = lock(&self.state);
        state.attempt(Stage::Download)?;
        state.tile(from.buffer).lend_part(from.part.clone(), false).gather(&mut staged);
        drop(state);
        deliver(&staged);
        Ok(())
    }

    fn launch(&self, lane: usize, kernel: &Kernel, operands: &[Window], after: Fence) -> Result<(), Fault> {
        assert!(kernel.is_portable());
        let mut state = lock(&self.state);
        state.attempt(Stage::Launch)?;
        state.lanes[lane].push_back(Launch { kernel: *kernel, operands: operands.to_vec(), after });
        Ok(())
    }

    fn collect(&self, lane: usize) -> Result<usize, Fault> {
        let Ok(mut state) = self.state.try_lock() else { return Ok(0) };
        state.check()?;
        let Some(launch) = state.flip().then(|| state.lanes[lane].pop_front()).flatten() else { return Ok(0) };
        state.land_uploads(launch.after)?;
        state.attempt(Stage::Kernel)?;
        state.run(&launch, self.body);
        Ok(1)
    }
}

impl State {
    fn check(&self) -> Result<(), Fault> {
        self.dead.clone().map_or(Ok(()), Err)
    }

    /// Counts an operation, and fails it if it is the chosen one.
    fn attempt(&mut self, stage: Stage) -> Result<(), Fault> {
        self.check()?;
        let Some(injection) = self.fault.as_mut().filter(|fault| fault.stage == stage) else { return Ok(()) };
        injection.nth = injection.nth.saturating_sub(1);
        if injection.nth > 0 {
            return Ok(());
        }
        let fault = Fault::Failed { call: stage.name(), cause: "an injected fault".into() };
        self.dead = Some(fault.clone()).filter(|_| stage != Stage::Launch);
        Err(fault)
    }

    fn flip(&mut self) -> bool {
        self.dice = self.dice.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        self.dice >> 63 == 1
    }

    fn tile(&mut self, buffer: Buffer) -> Tile<'_> {
        Tile::pitched(&mut self.memory[buffer.offset / WORD..], buffer.layout)
    }

    fn land_uploads(&mut self, fence: Fence) -> Result<(), Fault> {
        while self.landed < fence {
            self.attempt(Stage::Upload)?;
            let Upload { staged, to, part } = self.uploads.pop_front().expect("a fence comes from an upload");
            self.tile(to).lend_part(part, true).scatter(&staged);
            self.landed += 1;
        }
        Ok(())
    }

    fn run(&mut self, Launch { kernel, operands, .. }: &Launch, body: Body) {
        let mut distinct: Vec<_> = operands.iter().map(|window| window.buffer).collect();
        distinct.sort_by_key(|buffer| buffer.offset);
        distinct.dedup_by_key(|buffer| buffer.offset);
        let mut rest = &mut self.memory[..];
        let tiles: Vec<_> = (distinct.iter().rev())
            .map(|buffer| {
                let memory = rest.split_off_mut(buffer.offset / WORD..).expect("buffers lie in reserved memory");
                (buffer.offset, Tile::pitched(memory, buffer.layout))
            })
            .collect();
        // A device does not know what a kernel writes. Operands that overlap are only read.
        let lend = |Window { buffer, part }: &Window| {
            let overlaps = |other: &&Window| other.buffer.offset == buffer.offset && other.part.overlaps(part);
            let (_, tile) = tiles.iter().find(|(offset, _)| *offset == buffer.offset)?;
            Some(tile.lend_part(part.clone(), operands.iter().filter(overlaps).count() == 1))
        };
        let mut loans: Vec<_> = operands.iter().filter_map(lend).collect();
        // A device goes on after a breakdown, which shows only in the kernel's results.
        _ = body(kernel, &mut loans);
    }
}
