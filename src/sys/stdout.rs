//! Tells that nobody reads our output any more, without writing any.

/// Whether the other end of stdout, a pipe or a terminal, has gone.
#[cfg(unix)]
pub fn is_closed() -> bool {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let stdout = std::io::stdout();
    // macOS reports a hang-up only to a poll that asks for something.
    let mut polled = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
    let is_gone = |flags: PollFlags| flags.intersects(PollFlags::POLLERR | PollFlags::POLLHUP);
    poll(&mut polled, PollTimeout::ZERO).is_ok() && polled[0].revents().is_some_and(is_gone)
}

/// Windows tells only the next write.
#[cfg(not(unix))]
pub fn is_closed() -> bool {
    false
}
