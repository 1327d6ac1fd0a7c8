//! Detects that stdout has been closed, without writing to it.

/// Whether the other end of stdout, a pipe or a terminal, has gone.
#[cfg(unix)]
pub fn is_closed() -> bool {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let stdout = std::io::stdout();
    // macOS reports a hang-up only if the poll asks for at least one event.
    let mut polled = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
    let is_gone = |flags: PollFlags| flags.intersects(PollFlags::POLLERR | PollFlags::POLLHUP);
    poll(&mut polled, PollTimeout::ZERO).is_ok() && polled[0].revents().is_some_and(is_gone)
}

/// Windows reports a closed pipe only on the next write.
#[cfg(not(unix))]
pub fn is_closed() -> bool {
    false
}
