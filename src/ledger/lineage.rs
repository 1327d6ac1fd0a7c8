//! Arranges threads into session trees, whatever their logs claim about their parents.

use foldhash::HashMap;

use super::projects::Projects;
use crate::model::{Header, Kind, Thread, Warning};

/// Far deeper than agents nest. It bounds every walk of a tree.
const MOST_DEPTH: u32 = 50;

/// Fills in the links, depth and path of each thread. `headers` are in the order of `threads`.
pub(super) fn link(threads: &mut Vec<Thread>, headers: &[&Header], warnings: &mut Vec<Warning>) {
    link_parents(threads, headers, warnings);
    let mut placed = vec![false; threads.len()];
    let mut roots: Vec<usize> = (0..threads.len())
        .filter(|&position| threads[position].is_root())
        .collect();
    loop {
        for root in roots.drain(..) {
            place_tree(threads, headers, root, &mut placed);
        }
        // A thread that no root leads to is below a cycle, or is nested too deeply.
        let Some(lost) = placed.iter().position(|is_placed| !is_placed) else {
            return;
        };
        let ancestors = std::iter::successors(Some(lost), |&child| threads[child].links.parent);
        let stray = ancestors
            .take_while(|&ancestor| !placed[ancestor])
            .take(threads.len())
            .last()
            .unwrap_or(lost);
        if let Some(parent) = threads[stray].links.parent.take() {
            threads[parent]
                .links
                .children
                .retain(|&child| child != stray);
        }
        warnings.push(Warning::ParentCycle {
            thread: threads[stray].id.clone(),
        });
        roots.push(stray);
    }
}

/// A parent whose log is gone gets an empty stand-in, so that its children stay one session.
fn link_parents(threads: &mut Vec<Thread>, headers: &[&Header], warnings: &mut Vec<Warning>) {
    let mut positions: HashMap<&str, usize> = headers
        .iter()
        .enumerate()
        .map(|(position, header)| (header.id.as_str(), position))
        .collect();
    for (position, header) in headers.iter().enumerate() {
        let Some(parent) = header.parent.as_deref() else {
            continue;
        };
        let root = header
            .session
            .as_deref()
            .filter(|root| *root != parent && *root != header.id);
        let mut child = position;
        for owner in [parent].into_iter().chain(root) {
            let is_known = positions.contains_key(owner);
            let owner_position = *positions.entry(owner).or_insert(threads.len());
            if !is_known {
                warnings.push(Warning::MissingParent {
                    parent: owner.to_owned(),
                });
                let kind = if root.is_some_and(|root| root != owner) {
                    Kind::Subagent
                } else {
                    Kind::Main
                };
                let folder = threads[position].folder.clone();
                threads.push(Thread {
                    id: owner.to_owned(),
                    agent: header.agent,
                    kind,
                    folder,
                    ..Thread::default()
                });
            }
            threads[child].links.parent = Some(owner_position);
            threads[owner_position].links.children.push(child);
            if is_known {
                break;
            }
            child = owner_position;
        }
    }
}

/// Gives each thread the project and the branch of its session.
pub(super) fn name_sessions(threads: &mut [Thread], headers: &[&Header], projects: &Projects) {
    for position in 0..threads.len() {
        // The stand-in for a missing parent has no header, so its first child's header is used.
        let root = Some(threads[position].links.root);
        let mut first_children =
            std::iter::successors(root, |&at| threads[at].links.children.first().copied());
        if let Some(known) = first_children.find(|&at| at < headers.len()) {
            if position >= headers.len() {
                threads[position].person = threads[known].person.clone();
            }
            threads[position].project = projects.of(&headers[known].folder);
            threads[position].branch.clone_from(&headers[known].branch);
        }
    }
}

fn place_tree(threads: &mut [Thread], headers: &[&Header], root: usize, placed: &mut [bool]) {
    let mut waiting = vec![(root, 0, "/root".to_owned())];
    while let Some((position, depth, made_up_path)) = waiting.pop() {
        placed[position] = true;
        let logged_path = headers.get(position).and_then(|header| header.path.clone());
        let thread = &mut threads[position];
        (thread.links.root, thread.depth, thread.path) =
            (root, depth, logged_path.unwrap_or(made_up_path));
        let thread = &threads[position];
        for &child in thread.links.children.iter().filter(|_| depth < MOST_DEPTH) {
            let nickname = headers
                .get(child)
                .and_then(|header| header.nickname.as_deref());
            let name = nickname.map_or_else(|| made_up_name(&threads[child]), str::to_owned);
            waiting.push((child, depth + 1, format!("{}/{name}", thread.path)));
        }
    }
}

/// Spawned siblings may share a role, so the end of the id tells them apart.
fn made_up_name(thread: &Thread) -> String {
    let name = match thread.role.as_deref() {
        // Claude Code's two commonest roles are too long for a table.
        Some("general-purpose") => "general",
        Some("workflow-subagent") => "workflow",
        role => role.unwrap_or(thread.kind.name()),
    };
    match thread.id.get(thread.id.len().saturating_sub(4)..) {
        Some(end) if thread.is_spawned => format!("{name}-{end}"),
        _ => name.to_owned(),
    }
}
