//! Takes the terminal over for `watch`, and gives it back as it was.

use std::io::{self, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use jiff::Timestamp;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{cursor, execute};

use crate::report::watch::{Scroll, View};
use crate::sys::process::Cancel;
use crate::sys::stdout;
use crate::watch::{AgentState, TICK, Watch};

/// How often the clocks of working agents are redrawn.
const CLOCK_STEP: Duration = Duration::from_secs(1);

/// Shows `watch` until the user quits, a signal comes or the terminal closes.
pub fn show(watch: &mut Watch<'_>) -> io::Result<()> {
    let interrupt = Cancel::on_interrupt();
    let _restorer = Restorer;
    // Ratatui's own way of restoring the cursor panics if the terminal has closed.
    let mut terminal = ManuallyDrop::new(ratatui::try_init()?);
    match follow(watch, &mut terminal, &interrupt) {
        Err(_) if stdout::is_closed() => Ok(()),
        result => result,
    }
}

fn follow(
    watch: &mut Watch<'_>,
    terminal: &mut Terminal<CrosstermBackend<Stdout>>,
    interrupt: &Cancel,
) -> io::Result<()> {
    let mut view = View::new(AutoStream::choice(&io::stdout()) != ColorChoice::Never);
    let input = read_input()?;
    let (mut is_stale, mut drawn) = (true, Instant::now());
    while !interrupt.is_cancelled() && !stdout::is_closed() {
        is_stale |= watch.poll().is_some();
        let board = watch.board();
        let is_at_work = board
            .agents()
            .any(|agent| agent.state == AgentState::Working);
        if std::mem::take(&mut is_stale) || (is_at_work && drawn.elapsed() >= CLOCK_STEP) {
            drawn = Instant::now();
            terminal.draw(|frame| view.draw(frame, board, watch.scope(), Timestamp::now()))?;
        }
        let first = match input.recv_timeout(TICK) {
            Ok(event) => event,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        for event in [first].into_iter().chain(input.try_iter()) {
            is_stale = true;
            match event? {
                Event::Key(key) if key.is_release() => {}
                Event::Key(key) if quits(key) => return Ok(()),
                Event::Key(key) => scroll(key).into_iter().for_each(|by| view.scroll(by)),
                // A window that shrank and grew again has its old size, but has lost text.
                Event::Resize(..) => terminal.resize(terminal.size()?.into())?,
                _ => {}
            }
        }
    }
    Ok(())
}

/// Input has a thread of its own, because reading from a terminal that has closed never returns.
fn read_input() -> io::Result<Receiver<io::Result<Event>>> {
    // This starts listening for resizes, which has to happen before the first drawing.
    event::poll(Duration::ZERO)?;
    let (sender, input) = mpsc::sync_channel(64);
    thread::spawn(move || while sender.send(event::read()).is_ok() {});
    Ok(input)
}

fn quits(key: KeyEvent) -> bool {
    match key.code {
        KeyCode::Char('c') => key.modifiers.contains(KeyModifiers::CONTROL),
        code => matches!(code, KeyCode::Char('q' | 'Q') | KeyCode::Esc),
    }
}

fn scroll(key: KeyEvent) -> Option<Scroll> {
    Some(match key.code {
        KeyCode::Up | KeyCode::Char('k') => Scroll::Lines(-1),
        KeyCode::Down | KeyCode::Char('j') => Scroll::Lines(1),
        KeyCode::PageUp | KeyCode::Char('b') => Scroll::Pages(-1),
        KeyCode::PageDown | KeyCode::Char(' ') => Scroll::Pages(1),
        KeyCode::Home | KeyCode::Char('g') => Scroll::Top,
        KeyCode::End | KeyCode::Char('G') => Scroll::Newest,
        _ => return None,
    })
}

/// Restores the terminal on every way out, a panic included.
struct Restorer;

impl Drop for Restorer {
    fn drop(&mut self) {
        // These fail only if there is no terminal left. In a panic, ratatui's hook has done the first.
        if !thread::panicking() {
            let _ = ratatui::try_restore();
        }
        let _ = execute!(io::stdout(), cursor::Show);
    }
}
