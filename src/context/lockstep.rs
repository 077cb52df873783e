//! One region for many short steps.

use std::sync::Mutex;

use super::Ctx;
use crate::machine::lockstep::{Board, Lockstep};

impl Ctx<'_> {
    /// Runs `lead` here while the other threads wait for its steps. Any other parallel loop inside runs on one thread.
    #[inline]
    pub fn in_lockstep(self, mut lead: impl FnMut(&mut Lockstep) + Send) {
        if self.threads() == 1 { lead(&mut Lockstep::alone()) } else { self.open_board(&mut lead) }
    }

    fn open_board(self, lead: &mut (dyn FnMut(&mut Lockstep) + Send)) {
        let (board, lead) = (Board::new(self.threads()), Mutex::new(lead));
        self.together_resumably(|member| match member {
            0 => lead.lock().expect("only the leader locks it")(&mut board.lead()),
            _ => board.follow(member),
        });
    }
}
