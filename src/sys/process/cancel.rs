//! A shared flag that asks long work to stop, and its link to Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// Clones share one flag.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// The flag that Ctrl-C, SIGTERM and SIGHUP set. After the first call these signals no longer
    /// end this process, so the caller must check the flag and stop by itself.
    pub fn on_interrupt() -> Self {
        static INTERRUPT: OnceLock<Cancel> = OnceLock::new();
        let install = || {
            let cancel = Self::default();
            let flag = cancel.clone();
            // Without a handler the signal kills spawnwise, and its process groups are stopped with it.
            let _ = ctrlc::set_handler(move || flag.cancel());
            cancel
        };
        INTERRUPT.get_or_init(install).clone()
    }

    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
