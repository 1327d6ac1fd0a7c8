//! Runs another program under supervision: in a process group of its own, with a deadline, a way
//! to cancel it, and a bound on the output that is kept. Nothing that it started outlives it.

mod cancel;
mod capture;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

pub use cancel::Cancel;
use capture::Capture;
use platform::Group;
pub use platform::{shell, shell_knows};

use crate::error::Hinted;

/// How often the deadline and the cancel flag are checked while a process prints nothing.
const POLL: Duration = Duration::from_millis(50);
/// How long an interrupted process may take to save its state before it is killed.
const GRACE: Duration = Duration::from_secs(5);
/// How long to wait for a pipe that a daemon outside the group still holds open.
const DRAIN: Duration = Duration::from_secs(2);
/// A longer line arrives in pieces, so that output without newlines cannot fill the memory.
const MAX_LINE_BYTES: u64 = 16 << 20;
const DEFAULT_OUTPUT_LIMIT: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("`{program}` was not found")]
    NotFound { program: String },
    #[error("could not run `{program}`")]
    Io { program: String, source: io::Error },
}

impl Hinted for ProcessError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::NotFound { .. } => Some("install it, or add its folder to PATH".into()),
            Self::Io { .. } => None,
        }
    }
}

/// The value of `variable` that a child would inherit, so that a caller can extend it.
pub fn inherited(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

/// Why a process is no longer running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
    /// The watcher returned `Break`.
    Stopped,
}

impl Ending {
    pub fn success(self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }

    /// The exit code, unless the process was stopped or killed by a signal.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Exited(status) => status.code(),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// Past the output limit, a stream keeps its start and its end, with a marker between them.
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    /// How many bytes of its standard input the process left unread.
    pub unread_input: u64,
}

/// What a watcher is shown while the process runs.
#[derive(Debug, Clone, Copy)]
pub enum Tick<'a> {
    /// A line of standard output, without its line end.
    Line(&'a str),
    /// Nothing new on standard output.
    Idle,
}

/// A command, and the limits under which it runs.
#[derive(Debug)]
pub struct Supervised {
    command: Command,
    stdin: Vec<u8>,
    timeout: Duration,
    cancel: Cancel,
    output_limit: usize,
    merge_streams: bool,
}

impl Supervised {
    pub fn new(command: Command) -> Self {
        Self {
            command,
            stdin: Vec::new(),
            timeout: Duration::MAX,
            cancel: Cancel::default(),
            output_limit: DEFAULT_OUTPUT_LIMIT,
            merge_streams: false,
        }
    }

    /// What the process reads before its standard input ends. By default, nothing.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = input.into();
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn cancel(mut self, cancel: &Cancel) -> Self {
        self.cancel = cancel.clone();
        self
    }

    /// How many bytes of each stream to keep.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    /// Sends standard error into standard output, so that the two keep their order.
    pub fn merge_streams(mut self) -> Self {
        self.merge_streams = true;
        self
    }

    pub fn run(self) -> Result<Finished, ProcessError> {
        self.watch(|_| ControlFlow::Continue(()))
    }

    /// Runs the process, calling `watcher` for each line and many times a second in between.
    /// `Break` ends the process; the lines that it writes on its way out are still shown.
    pub fn watch(
        self,
        mut watcher: impl FnMut(Tick<'_>) -> ControlFlow<()>,
    ) -> Result<Finished, ProcessError> {
        let program = self.command.get_program().display().to_string();
        // A missing working folder gives the same error as a missing program.
        let folder_exists = self.command.get_current_dir().is_none_or(Path::is_dir);
        self.supervise(&mut watcher)
            .map_err(|source| match source.kind() {
                io::ErrorKind::NotFound if folder_exists => ProcessError::NotFound { program },
                _ => ProcessError::Io { program, source },
            })
    }

    fn supervise(mut self, watcher: Watcher<'_>) -> io::Result<Finished> {
        let started = Instant::now();
        let (lines, input) = connect(&mut self.command, self.stdin, self.merge_streams)?;
        let mut group = Group::spawn(self.command)?;
        let mut output = Output {
            lines,
            stdout: Capture::new(self.output_limit),
            stderr: Capture::new(self.output_limit),
            watcher,
            open: true,
        };

        let ending = loop {
            let asked = output.next();
            if let Some(status) = group.try_wait()? {
                break Ending::Exited(status);
            } else if self.cancel.is_cancelled() {
                break Ending::Cancelled;
            } else if started.elapsed() >= self.timeout {
                break Ending::TimedOut;
            } else if asked.is_break() {
                break Ending::Stopped;
            }
        };
        if !matches!(ending, Ending::Exited(_)) {
            group.interrupt();
            let interrupted = Instant::now();
            while group.try_wait()?.is_none() && interrupted.elapsed() < GRACE {
                let _ = output.next();
            }
        }
        drop(group);
        let elapsed = started.elapsed();
        let unread_input = input.map_or(Ok(0), |mut pipe| io::copy(&mut pipe, &mut io::sink()))?;

        let ended = Instant::now();
        while output.open && ended.elapsed() < DRAIN {
            let _ = output.next();
        }
        Ok(Finished {
            ending,
            stdout: output.stdout.into_text(),
            stderr: output.stderr.into_text(),
            elapsed,
            unread_input,
        })
    }
}

type Watcher<'a> = &'a mut dyn FnMut(Tick<'_>) -> ControlFlow<()>;

enum OutputLine {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// Connects the command's three pipes. Each gets a thread, so that a full pipe cannot block the
/// others, and each thread ends when its pipe closes. Also returns a second reader of standard
/// input, which is used to count the bytes that the process did not read.
fn connect(
    command: &mut Command,
    input: Vec<u8>,
    merge: bool,
) -> io::Result<(Receiver<OutputLine>, Option<io::PipeReader>)> {
    let (sender, lines) = mpsc::sync_channel(16);
    let (stdout, stdout_writer) = io::pipe()?;
    if merge {
        command.stderr(stdout_writer.try_clone()?);
    } else {
        let (stderr, stderr_writer) = io::pipe()?;
        command.stderr(stderr_writer);
        forward(stderr, OutputLine::Stderr, sender.clone());
    }
    command.stdout(stdout_writer);
    forward(stdout, OutputLine::Stdout, sender);

    if input.is_empty() {
        command.stdin(Stdio::null());
        return Ok((lines, None));
    }
    let (stdin_reader, mut stdin) = io::pipe()?;
    command.stdin(stdin_reader.try_clone()?);
    thread::spawn(move || stdin.write_all(&input));
    Ok((lines, Some(stdin_reader)))
}

fn forward(pipe: io::PipeReader, tag: fn(Vec<u8>) -> OutputLine, sender: SyncSender<OutputLine>) {
    thread::spawn(move || {
        let mut pipe = BufReader::new(pipe);
        loop {
            let mut line = Vec::new();
            let read = (&mut pipe)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line);
            if !matches!(read, Ok(1..)) || sender.send(tag(line)).is_err() {
                break;
            }
        }
    });
}

struct Output<'a> {
    lines: Receiver<OutputLine>,
    stdout: Capture,
    stderr: Capture,
    watcher: Watcher<'a>,
    open: bool,
}

impl Output<'_> {
    /// Waits a moment for the next line, and returns what the watcher says.
    fn next(&mut self) -> ControlFlow<()> {
        match self.lines.recv_timeout(POLL) {
            Ok(OutputLine::Stdout(line)) => {
                self.stdout.push(&line);
                let line = String::from_utf8_lossy(&line);
                return (self.watcher)(Tick::Line(line.trim_end_matches(['\r', '\n'])));
            }
            Ok(OutputLine::Stderr(line)) => self.stderr.push(&line),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                // The pipes close an instant before the exit shows, so the first wait is short.
                thread::sleep(if self.open { POLL / 25 } else { POLL });
                self.open = false;
            }
        }
        (self.watcher)(Tick::Idle)
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests;
