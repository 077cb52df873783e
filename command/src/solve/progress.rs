//! One line on standard error that is rewritten as the work goes on, and gone when it ends.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);

/// The default one shows nothing.
#[derive(Default)]
pub struct Progress {
    next: Option<Instant>,
}

impl Progress {
    /// Shows nothing unless standard error is a terminal.
    pub fn on_terminal() -> Self {
        Self { next: io::stderr().is_terminal().then(Instant::now) }
    }

    pub fn announce(&self, text: impl Display) {
        if self.next.is_some() {
            let _ = write!(io::stderr(), "\r{text}\x1b[K");
        }
    }

    /// A monitor that never stops the solver.
    pub fn show(&mut self, iteration: usize, residual: f64) -> bool {
        if self.next.is_some_and(|next| next <= Instant::now()) {
            self.announce(format_args!("iteration {iteration}, residual {residual:.2e}"));
            self.next = Some(Instant::now() + INTERVAL);
        }
        true
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.announce("");
    }
}
