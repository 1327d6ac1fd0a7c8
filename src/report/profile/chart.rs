//! A small chart of the context's size in each request.

use crate::profile::ContextPoint;
use crate::report::words;

const WIDTH: usize = 60;
const HEIGHT: u64 = 5;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A column shows the largest of its requests. Under it, `^` marks a prompt and `C` a compaction.
pub(super) fn context(points: &[ContextPoint]) -> String {
    let width = WIDTH.min(points.len() * 3);
    let column = |index: usize| {
        let (start, end) = (
            index * points.len() / width,
            (index + 1) * points.len() / width,
        );
        let is_repeat = index > 0 && (index - 1) * points.len() / width == start;
        let points = &points[start..end.max(start + 1)];
        let mark = match points {
            _ if is_repeat => '─',
            _ if points.iter().any(|point| point.follows_compaction) => 'C',
            _ if points.iter().any(|point| point.starts_turn) => '^',
            _ => '─',
        };
        (
            points
                .iter()
                .map(|point| point.input_tokens)
                .max()
                .unwrap_or(0),
            mark,
        )
    };
    let (sizes, marks): (Vec<u64>, String) = (0..width).map(column).unzip();
    let peak = sizes.iter().copied().max().unwrap_or(0).max(1);
    let line = |row: u64| {
        let block = |size: &u64| {
            let eighths = (*size as f64 / peak as f64 * (HEIGHT * 8) as f64).ceil() as u64;
            EIGHTHS[eighths.saturating_sub(row * 8).min(8) as usize]
        };
        let label = if row + 1 == HEIGHT {
            words::tokens(peak)
        } else {
            String::new()
        };
        format!(
            "{label:>5} │{}\n",
            String::from_iter(sizes.iter().map(block))
        )
    };
    let rows: String = (0..HEIGHT).rev().map(line).collect();
    format!("{rows}{:>5} └{marks}", 0)
}
