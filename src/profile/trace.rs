//! Follows one thread's context from request to request.
//!
//! The logged counts measure the context, so no tokenizer is needed. From one request to the next,
//! the input grows by the model's last output and by the new items, which share the rest of the
//! growth by their size in the log.

use std::ops::Range;

use super::rates::{FREE, prices_of};
use super::stack::{ContextOrigin, Segment, Stack};
use super::{BySource, CostSource};
use crate::catalog::prices::TokenRates;
use crate::catalog::{PriceList, Tokens, Usd};
use crate::ledger::Selection;
use crate::model::context::{Activity, Content, Item, Part};
use crate::model::{History, Kind, LogPlace, LoggedContext, Request, Thread};

/// The median over real logs. It is used only where no count settles a size.
pub(super) const BYTES_PER_TOKEN: u64 = 4;
/// New text explains growth of at most this many times its expected tokens, plus the allowance.
const MOST_TIMES_EXPECTED: u64 = 8;
const GROWTH_ALLOWANCE: u64 = 4000;
/// No context is larger. A broken count is cut to this, so that sums cannot overflow.
const MOST_TOKENS: u64 = u32::MAX as u64;

/// All that one thread's context held, and what each piece cost.
#[derive(Debug)]
pub struct Trace<'a> {
    pub thread: &'a Thread,
    /// Which of the thread's requests are selected. Only those are charged.
    pub selected: Range<usize>,
    /// In order. Requests that did not read this context in a known state have none.
    pub steps: Vec<TraceStep<'a>>,
    /// In the order in which they entered.
    pub segments: Vec<Segment<'a>>,
    /// The cost of the output tokens.
    pub generation: Usd,
    /// Input that belongs to no segment.
    pub unexplained: Usd,
}

/// The context as one request read it.
#[derive(Clone, Debug)]
pub struct TraceStep<'a> {
    pub request: &'a Request,
    /// Its position in the thread.
    pub position: usize,
    pub rates: TokenRates,
    pub sizes: BySource<u64>,
    /// How much of its input the request before it did not have.
    pub new_tokens: u64,
    /// The segments that are new in it.
    pub added: Range<usize>,
    pub starts_turn: bool,
    /// Its turn was begun to pursue a goal.
    pub is_goal: bool,
    pub follows_compaction: bool,
}

/// A new item whose size in tokens is not yet known.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    origin: ContextOrigin<'a>,
    /// In tokens.
    expected: u64,
    is_opaque: bool,
}

/// What the log says happened between two requests.
#[derive(Default)]
struct Interval<'a> {
    arrivals: Vec<Arrival<'a>>,
    starts_turn: bool,
    is_goal: bool,
    has_compaction: bool,
}

impl<'a> Trace<'a> {
    pub fn new(selection: Selection<'a>, thread: &'a Thread, prices: &PriceList) -> Self {
        let mut trace = Self {
            thread,
            selected: selection.positions(thread),
            steps: Vec::with_capacity(thread.requests.len()),
            segments: Vec::new(),
            generation: Usd::ZERO,
            unexplained: Usd::ZERO,
        };
        let (mut stack, mut interval) = (Stack::default(), Interval::default());
        let mut last_place = None;
        let requests = thread
            .requests
            .iter()
            .zip(prices_of(&thread.requests, prices));
        for (position, (request, priced)) in requests.enumerate() {
            let rates = priced.map_or(FREE, |(_, rates)| rates);
            let is_selected = trace.selected.contains(&position);
            let mut explained = rates.output * request.tokens.output;
            if is_selected {
                trace.generation += explained;
            }
            let place = request.place.filter(|_| !request.is_inferred);
            if let Some((place, context)) =
                place.and_then(|place| Some((place, thread.contexts.get(place.log as usize)?)))
            {
                interval.read(context, place, last_place.replace(place));
                stack.position = position;
                let added = trace.fill(
                    &mut stack,
                    &mut interval,
                    request,
                    selection,
                    (context, place),
                );
                if is_selected {
                    explained += stack.charge(request.tokens, rates);
                }
                trace.steps.push(TraceStep {
                    request,
                    position,
                    rates,
                    sizes: stack.sizes,
                    new_tokens: stack.segments[added.clone()]
                        .iter()
                        .map(|segment| segment.tokens)
                        .sum(),
                    added,
                    starts_turn: interval.starts_turn || trace.steps.is_empty(),
                    is_goal: interval.is_goal,
                    follows_compaction: interval.has_compaction && !trace.steps.is_empty(),
                });
            } else if is_selected
                && request.kind == Kind::Compaction
                && request.tokens.input >= stack.tokens()
            {
                // A compaction that is logged apart still reads this context.
                explained += stack.charge(request.tokens, rates);
            }
            if is_selected {
                trace.unexplained += request.cost.unwrap_or_default() - explained;
            }
        }
        stack.position = thread.requests.len();
        stack.clear();
        trace.segments = stack.segments;
        trace
    }

    pub fn selected_steps(&self) -> &[TraceStep<'a>] {
        let index = |position| self.steps.partition_point(|step| step.position < position);
        &self.steps[index(self.selected.start)..index(self.selected.end)]
    }

    pub fn added_in(&self, step: &TraceStep<'_>) -> &[Segment<'a>] {
        &self.segments[step.added.clone()]
    }

    /// Each tool output that is new in `step`, as the shares of the commands that produced it.
    pub fn outputs_in(
        &self,
        step: &TraceStep<'_>,
    ) -> impl Iterator<Item = &[Segment<'a>]> + use<'_, 'a> {
        let continues = |segment: &Segment<'_>| matches!(segment.origin, ContextOrigin::Output { logged, .. } if logged.continues);
        let groups = self.added_in(step).chunk_by(move |_, next| continues(next));
        groups.filter(|group| group[0].origin.source() == CostSource::ToolOutput)
    }

    /// What the calls were for whose outputs are new in `step`.
    pub fn activities_in(
        &self,
        step: &TraceStep<'_>,
    ) -> impl Iterator<Item = Activity> + use<'_, 'a> {
        self.added_in(step)
            .iter()
            .filter_map(|segment| match segment.origin {
                ContextOrigin::Output { logged, .. } => Some(logged.activity),
                _ => None,
            })
    }

    /// The tokens of the instructions that the thread began with.
    pub fn opening_tokens(&self) -> u64 {
        self.steps
            .first()
            .map_or(0, |step| step.sizes[CostSource::Instructions])
    }

    /// Brings `stack` to the size of the request's input, and says which segments that added.
    fn fill(
        &self,
        stack: &mut Stack<'a>,
        interval: &mut Interval<'a>,
        request: &Request,
        selection: Selection<'_>,
        (context, place): (&LoggedContext, LogPlace),
    ) -> Range<usize> {
        let before = stack.segments.len();
        let input = request.tokens.input.min(MOST_TOKENS);
        interval.has_compaction |= request.follows_compaction;
        let arrivals = &mut interval.arrivals;
        // Without any item, as when a log's start was forgotten, nothing says what the context held.
        let if_listed = |origin| match context.items.is_empty() {
            true => ContextOrigin::Unknown,
            false => origin,
        };
        match self.steps.first().zip(self.steps.last()) {
            None => {
                let not_logged = ContextOrigin::Instructions {
                    part: Part::NotLogged,
                    name: "",
                };
                if context.inherits || place.position > 0 || self.thread.history != History::None {
                    let logged = arrivals
                        .iter()
                        .filter(|arrival| arrival.origin.source() == CostSource::Instructions);
                    let logged = logged.map(|arrival| arrival.expected).sum();
                    let opening = session_opening(selection, self.thread).min(input);
                    arrivals.insert(0, Arrival::of(not_logged, opening.saturating_sub(logged)));
                    let copied = context.inherited_bytes.div_ceil(BYTES_PER_TOKEN);
                    arrivals.push(Arrival::of(ContextOrigin::Inherited, copied));
                    begin(stack, arrivals, input, ContextOrigin::Inherited);
                } else {
                    begin(stack, arrivals, input, if_listed(not_logged));
                }
            }
            // The agent sends its instructions again, whether or not it logs them again.
            Some((first, _)) if interval.has_compaction => {
                let is_standing = |segment: &&Segment<'_>| match segment.origin {
                    ContextOrigin::Instructions {
                        part: Part::Skill, ..
                    } => false,
                    origin @ ContextOrigin::Instructions { .. } => {
                        arrivals.iter().all(|arrival| arrival.origin != origin)
                    }
                    _ => false,
                };
                let standing = stack.segments[first.added.clone()]
                    .iter()
                    .filter(is_standing);
                let standing = Vec::from_iter(
                    standing.map(|segment| Arrival::of(segment.origin, segment.tokens)),
                );
                arrivals.splice(..0, standing);
                stack.clear();
                begin(stack, arrivals, input, if_listed(ContextOrigin::Summary));
            }
            Some((_, last)) => grow(stack, interval, input, last.request.tokens),
        }
        before..stack.segments.len()
    }
}

/// What a thread without history began with in this session, if that is known.
fn session_opening(selection: Selection<'_>, thread: &Thread) -> u64 {
    let root = selection.ledger.root(thread);
    let is_clean = root.history == History::None && root.id != thread.id;
    let Some(first) = root.requests.first().filter(|_| is_clean) else {
        return 0;
    };
    let items = root
        .contexts
        .iter()
        .take(1)
        .flat_map(|context| &context.items);
    let prompts = items
        .take_while(|item| item.request == 0)
        .filter(|item| matches!(item.content, Content::Prompt { .. }));
    let prompt_bytes: u64 = prompts.map(|item| u64::from(item.bytes)).sum();
    first
        .tokens
        .input
        .saturating_sub(prompt_bytes / BYTES_PER_TOKEN)
}

/// Fills an empty context. What the arrivals leave of `input` is `rest`, which follows the
/// instructions that lead them.
fn begin<'a>(stack: &mut Stack<'a>, arrivals: &[Arrival<'a>], input: u64, rest: ContextOrigin<'a>) {
    let leading = arrivals
        .iter()
        .take_while(|arrival| arrival.origin.source() == CostSource::Instructions);
    let (instructions, others) = arrivals.split_at(leading.count());
    let known = expected(arrivals).min(input);
    let for_instructions = portion(known, expected(instructions), expected(arrivals));
    share(stack, instructions, for_instructions);
    stack.push(rest, input - known);
    share(stack, others, known - for_instructions);
}

fn grow<'a>(stack: &mut Stack<'a>, interval: &Interval<'a>, input: u64, previous: Tokens) {
    let arrivals = &interval.arrivals;
    let (expected, output) = (expected(arrivals), previous.output.min(MOST_TOKENS));
    let growth = input.saturating_sub(stack.tokens());
    let measured = growth.saturating_sub(output);
    let arrived = match measured {
        _ if arrivals.iter().any(|arrival| arrival.is_opaque) && measured > 0 => measured,
        _ if arrivals.is_empty() => 0,
        _ if measured >= expected / 2 => {
            measured.min(expected * MOST_TIMES_EXPECTED + GROWTH_ALLOWANCE)
        }
        // Something left the context as these came, so the growth does not measure them.
        _ if interval.starts_turn => expected.min(input),
        _ => expected.min(growth),
    };
    let room = input - arrived;
    let reasoning = previous.reasoning.min(output);
    let reply = output - reasoning;
    if interval.starts_turn {
        stack.push(ContextOrigin::Reasoning, reasoning);
        stack.push(ContextOrigin::Reply, reply);
    } else {
        let kept = room.saturating_sub(stack.tokens()).min(output);
        stack.push(ContextOrigin::Reasoning, kept.saturating_sub(reply));
        stack.push(ContextOrigin::Reply, kept.min(reply));
    }
    stack.shrink(stack.tokens().saturating_sub(room));
    stack.push(ContextOrigin::Unknown, room - stack.tokens());
    share(stack, arrivals, arrived);
}

/// Pushes `arrivals` with exactly `tokens` between them. Text is measured well by its size, so any
/// excess goes to the opaque ones.
fn share<'a>(stack: &mut Stack<'a>, arrivals: &[Arrival<'a>], tokens: u64) {
    let text: u64 = arrivals
        .iter()
        .filter(|arrival| !arrival.is_opaque)
        .map(|arrival| arrival.expected)
        .sum();
    let opaque = expected(arrivals) - text;
    let for_text = if opaque > 0 && tokens > text {
        text
    } else {
        portion(tokens, text, text + opaque)
    };
    // The tokens and the weight that are left for text, and for the opaque.
    let mut pools = [(for_text, text), (tokens - for_text, opaque)];
    for arrival in arrivals {
        let (tokens, weight) = &mut pools[usize::from(arrival.is_opaque)];
        let own = portion(*tokens, arrival.expected, *weight);
        (*tokens, *weight) = (*tokens - own, *weight - arrival.expected);
        stack.push(arrival.origin, own);
    }
    stack.push(ContextOrigin::Unknown, pools[0].0 + pools[1].0);
}

fn expected(arrivals: &[Arrival<'_>]) -> u64 {
    arrivals.iter().map(|arrival| arrival.expected).sum()
}

/// `amount` times `part / whole`, rounded down.
pub(super) fn portion(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part))
        .checked_div(whole.into())
        .unwrap_or(0) as u64
}

impl<'a> Arrival<'a> {
    fn of(origin: ContextOrigin<'a>, expected: u64) -> Self {
        Self {
            origin,
            expected,
            is_opaque: false,
        }
    }
}

impl<'a> Interval<'a> {
    /// Reads the items of `context` that came after the request at `last` and before that at `place`.
    fn read(&mut self, context: &'a LoggedContext, place: LogPlace, last: Option<LogPlace>) {
        self.arrivals.clear();
        (self.starts_turn, self.has_compaction) = (false, false);
        let index = |request| context.items.partition_point(|item| item.request < request);
        // A log that is not the last one's is a further file, or a longer copy of that one.
        let from = match last {
            Some(last) if last.log == place.log => (last.position + 1).min(place.position),
            _ => place.position,
        };
        if last.is_none() {
            let opening = context.items[..index(from.min(1))].iter();
            let instructions =
                opening.filter(|item| matches!(item.content, Content::Instructions { .. }));
            instructions.for_each(|item| self.take(item, context));
        }
        // An imported context may be out of order.
        let items = context.items.get(index(from)..index(place.position + 1));
        for item in items.unwrap_or_default() {
            let repeats_header = last.is_some()
                && item.request == 0
                && matches!(
                    item.content,
                    Content::Instructions {
                        part: Part::Base,
                        ..
                    }
                );
            if !repeats_header {
                self.take(item, context);
            }
        }
    }

    fn take(&mut self, item: &Item, context: &'a LoggedContext) {
        let name = |name| context.names.get(name);
        let (origin, is_opaque) = match item.content {
            Content::TurnStart { is_goal } => {
                return (self.starts_turn, self.is_goal) = (true, is_goal);
            }
            Content::Compaction => {
                self.has_compaction = true;
                let outputs = self
                    .arrivals
                    .iter_mut()
                    .filter(|arrival| arrival.origin.source() == CostSource::ToolOutput);
                return outputs.for_each(|arrival| *arrival = Arrival::of(arrival.origin, 0));
            }
            Content::Prompt { has_image } => (ContextOrigin::Prompt, has_image),
            Content::Instructions { part, name: own } => (
                ContextOrigin::Instructions {
                    part,
                    name: name(own),
                },
                false,
            ),
            Content::Output(logged) => {
                let (tool, file) = (name(logged.tool), name(logged.file));
                (
                    ContextOrigin::Output {
                        tool,
                        file,
                        logged,
                        bytes: item.bytes,
                    },
                    logged.is_opaque,
                )
            }
        };
        let expected = u64::from(item.bytes).div_ceil(BYTES_PER_TOKEN);
        self.arrivals.push(Arrival {
            origin,
            expected,
            is_opaque,
        });
    }
}
