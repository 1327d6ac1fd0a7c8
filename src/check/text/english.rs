//! Tells an English request to delegate from a description or a prohibition.
//!
//! All text is in lower case. A sentence is a request when one of its phrases asks for an agent
//! and no negation reaches that phrase.

use std::iter::successors;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::pattern;

/// Words that can only mean a child agent.
const SUBAGENT: &str = r"( sub[\s-]?agents? | spawn_agent | agent \s+ (teams?|swarms?)
    | (task|agent) \s+ tool | multi[_-]agent \s+ (tools?|mode)
    | (child|parallel|concurrent|background|worker|helper|separate|fresh|specialist|speciali[sz]ed|dedicated
       |multiple|several|many|another|more|additional|extra|second|independent|cheaper|custom|general-purpose
       |own|explore|explorer|exploration|reviewer|review|research|researcher|planner|implementer) \s+ agents? ) \b";

/// "Agent" as a noun of its own, and not as in "user agent string" or "agent.py". Underscores stand
/// for the name of a preset.
const AGENT: &str = r"( \b__+\b
    | ( (sub[\s-]?)?agents? | reviewers? | implementers? | explorers? | scouts? | researchers? | specialists? | verifiers? | critics? | helpers )
      ( \s*$ | \s*[,:;|()—] | \.(\s|$)
      | \s+ (to|for|with|per|in|on|when|whenever|if|that|which|and|or|at|after|before|only|so|as|once|first|instead|[a-z]+ly)\b ) )";

/// Where a verb is a command: first in its clause, or after a word that urges.
const COMMAND: &str = r#"( ^[^a-z"“]* | [,:;|(>—–→] | \s-\s
    | \b( and|then|or|but|so|please|always|also|just|only|first|instead|should|must|shall|do|we
        | possible|needed|necessary|appropriate|doubt|stuck
        | (you|codex|claude|main \s+ agent|orchestrator) \s+ (can|may|will)
        | (free|sure|hesitate|afraid|forget|remember|need|have|prefer|try|aim|you|best|better|job \s+ is
          |allowed|permitted|encouraged|expected|required|authori[sz]ed|permission|welcome|fine|ok|okay) \s+ to ) \b )
    \s* ( [a-z]+ly \s+ )?"#;

/// Up to five words between a verb and its object.
const WORDS: &str = r"\s+ ( [^\s,;]+ \s+ ){0,5}?";

/// Verbs that start an agent, whatever it is called.
const START: &str = r"( spawn | dispatch | launch | fork | invoke | summon | fan \s+ out
    | (spin|fire) \s+ (up|off) | kick \s+ off | send \s+ out )";

/// Verbs that ask for one only when their object is plainly a subagent.
const EMPLOY: &str = r"( use|prefer|call|run|start|open|create|employ|leverage|ask|request|put|tell|have|let|get|send|give|assign
    |consider|consult|throw|deploy|engage|enlist|recruit|utili[sz]e|favou?r|task|involve|try|orchestrate|bring \s+ in
    |(make \s+ ([a-z]+ \s+)? use|take \s+ advantage) \s+ of | reach \s+ for | (rely|lean) \s+ ([a-z]+ly \s+)? on | default \s+ to )";

/// Verbs whose object is the work, and which name the agent after a preposition.
const PASS_ON: &str = r"( delegate|hand|offload|outsource|farm|route|split|shard|spread|distribute|divide|paralleli[sz]e
    |fan|pass|push|send|leave|assign|give|escalate|do|run|get|move|break|isolate|perform|execute|handle|implement
    |review|research|explore|investigate|verify|validate|check|double-check|search|finish|start|begin|work )";

/// Each phrase is read against its whole sentence, so a file that is one endless sentence needs a limit.
const MOST_PHRASES: usize = 8;

/// Each form of a request. The group `ask` starts at the word that asks.
static REQUESTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let commands = format!(
        r"{COMMAND} (?<ask>
          {START} {WORDS} {AGENT}
        | ({START}|{EMPLOY}) {WORDS} {SUBAGENT}
        | (use|prefer|ask|have|let|call|consult|send|bring \s+ in) \s+
          ( (the \s+)? __+\b | (the|an?|our) \s+ ([a-z]+[_-][a-z_-]+ | [a-z]+[^s ][eo]r | architect | plan) \s+ {AGENT} )
        | use \s+ agents \b | prefer \s+ delegation \s+ (for|when|over) \b | ask \s+ an? \s+ (explorer|scout) \b
        | [^|→]* (→|->) {WORDS} sub-?agent
        | one \s+ (task \s+ per \s+ sub-?agent | sub-?agent \s+ (per|for))
        | {PASS_ON} \b [^;]*? \b(to|across|among|between|over|with|in|inside|into|as|by|from|via|through|using)
          {WORDS} ({SUBAGENT} | agents \b)
        | (?<verb> [a-z]+ ) \s+ (the|an?|your|every|each|all|any|it|them) \b [^,;]*?
          \b(to|across|among|with|by|in \s+ an?|via|through|using) \s+ ([^\s,;]+ \s+){{0,2}} {SUBAGENT}
        | always \s+ (in|via|by|with) {WORDS} {SUBAGENT}
        | (delegate|hand|offload|escalate) \b [^;]*? \b to {WORDS} {AGENT}
        | delegate ( \s* [.!]? $ | \s+ ( [a-z]+ly | when(ever)? | where(ver)? | by \s+ default | in \s+ parallel | early | often
          | as \s+ much | whatever ) \b )
        | delegate {WORDS} (work|tasks?|subtasks?|jobs|research|reviews?|exploration|investigations?|searches
          |implementation|parts?|pieces?|steps?|anything|everything|them|it|rest)
          ( \s*$ | \s*[.,;:] | \s+ (when|whenever|if|that|in|and|by|rather|instead|where|[a-z]+ly)\b )
        | fork \s+ (yourself | (the|your) \s+ (conversation|context|session)) \b )"
    );
    let statements = format!(
        r"\b(?<ask>
          (should|must|shall|may|can|always|(are|has|have|needs?) \s+ to) \s+ ([a-z]+ly \s+ | always \s+)? (be \s+ [a-z]+ | go | run | happen)
          \s+ ((out|off|over) \s+)? (to|by|in|across|through|via) {WORDS} {SUBAGENT}
        | (is|are) \s+ ((best|better|always) \s+ ([a-z]+ed|done|left|run) | an? \s+ job | done | handled | delegated | reviewed | left) \s+ (by|to|in|for) {WORDS} {SUBAGENT}
        | ((goes|go|belongs?) \s+ (to|in|through) | (gets?|needs?|requires?) \s+ (its|their) \s+ own
          | (deserves?|warrants?|requires?|calls? \s+ for) \s+ an?) {WORDS} {SUBAGENT}
        | (main \s+ (agent|thread|session)|orchestrator|coordinator) \s+ ([a-z]+ly \s+ | always \s+)?
          (delegates|spawns|dispatches|hands) \s [^;]*? {SUBAGENT}
        | (by|worth|recommend) \s+ (asking|delegating|dispatching|farming|handing|launching|offloading|spawning|using) \s [^,;]*? {SUBAGENT}
        | sub[\s-]?agents \s+ (should|must) \s+ (do|handle|perform|take) \s+ (all|any|every|the)
        | (should|must|shall) \s+ (always \s+)? be \s+ delegated \s* ([.,]|$)
        | (sub[\s-]?agents?|delegation) \s+ ( (should|must|may|can) \s+ (always \s+)? be \s+ (used|spawned|launched|preferred)
          | (use \s+)? (is|are) \s+ ([a-z]+ly \s+ | always \s+)?
            (the \s+ default|expected|encouraged|required|mandatory|preferred|recommended|allowed|permitted|authori[sz]ed|welcome) )
        | subagent-driven-development | dispatching-parallel-agents )"
    );
    [pattern(&commands), pattern(&statements)]
});

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"( ( \b(not|never|no|neither|cannot|avoid|refrain|forbidden|prohibited|without|rather \s+ than|instead \s+ of) | n't | n’t ) \b
          | [❌🚫⛔✗] )
          (?<cancelled> \s+ (hesitate|be \s+ afraid|forget|only|wait|sure|matter|exceptions?) \b )?",
    )
});

/// What withdraws a request from within or after it.
static WITHDRAWAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(avoid|resist|skip|stop|limit|minimi[sz]e) \b | ^[a-z]+ \s+ (no|zero|not|never|to \s+ avoid) \s
        | ^(use|prefer|create|run) \s+ ([^\s]+ \s+){1,3} (for|against) \s+ ((the|an?|all|each|new|newly|spawned|multiple) \s+)* (sub-?)?agent
        | ^[^,]* \b (without|instead \s+ of|rather \s+ than|over) \s+ ([a-z]+ \s+){0,3} sub-?agent
        | \b (not|never) \s+ (in|by|to|with) \s+ (an? \s+)? sub-?agent
        | \b(is|are) \s+ (not \s+ (allowed|permitted|available)|forbidden|prohibited|disabled|banned)
        | \| \s* (no|never|forbidden|denied) \s* \|",
    )
});

/// What follows "subagent" when the sentence is about something of one, such as its output or its file.
static BELONGING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^( ['’/] | \s+ (definition|config|configuration|setting|output|result|report|prompt|file|log|model|name)s? \b )",
    )
});

/// A request that waits for the user's own adds nothing to what Codex does anyway.
static ONLY_WHEN_ASKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bonly \b .* \b( (user|i) \s+ ([a-z]+ \s+){0,2} (ask|request|say|said|tell|told|approve|allow|agree)[a-z]*
        | (when|if) \s+ ([a-z]+ly \s+)? (asked|requested|told|instructed) | (on|upon|at) \s+ ([a-z']+ \s+){0,2} request
        | with \s+ ([a-z']+ \s+){0,2} (permission|approval|consent) ) \b",
    )
});

/// Where in the sentence it asks for a subagent, if it does.
pub fn request(sentence: &str) -> Option<usize> {
    // Most files have no such sentence, and are spared compiling the patterns.
    let topics = [
        "agent",
        "delegat",
        "spawn",
        "dispatch",
        "task tool",
        "fan ",
        "fork",
        "explorer",
        "scout",
        "__",
    ];
    if !topics.iter().any(|topic| sentence.contains(topic)) {
        return None;
    }
    // Phrases may overlap, so that one which is turned down does not hide the next.
    let phrases = REQUESTS.iter().flat_map(|form| {
        let next = |last: &Captures| form.captures_at(sentence, last.name("ask")?.start() + 1);
        successors(form.captures(sentence), next).take(MOST_PHRASES)
    });
    phrases
        .filter(|phrase| {
            phrase.name("verb").is_none_or(|word| {
                may_be_a_command(word.as_str()) && !NEGATION.is_match(&phrase["ask"])
            })
        })
        .filter_map(|phrase| phrase.name("ask"))
        .filter(|ask| !BELONGING.is_match(&sentence[ask.end()..]))
        .map(|ask| ask.start())
        .filter(|&at| !negated(sentence, at) && !WITHDRAWAL.is_match(&sentence[at..]))
        .min()
        .filter(|_| !ONLY_WHEN_ASKED.is_match(sentence))
}

/// Whether a word that stands before "the" or "a" can be a verb in its bare form. Verbs are too many
/// to list, so this rules out the other words that stand there.
fn may_be_a_command(word: &str) -> bool {
    const OTHERS: &str = "about after although and are at because before but by for from how if in into not of on once \
        only or since so that then though to under until were what when whenever where whether which while why with without";
    !OTHERS.split(' ').any(|other| other == word)
        && !["s", "ed", "ing"]
            .iter()
            .any(|ending| word.ends_with(ending))
}

/// Whether the sentence has a negation anywhere.
pub fn is_negative(sentence: &str) -> bool {
    NEGATION.is_match(sentence)
        || WITHDRAWAL.is_match(sentence)
        || ONLY_WHEN_ASKED.is_match(sentence)
}

/// Whether a heading or introduction makes prohibitions of the items below it.
pub fn forbids_list(lead: &str) -> bool {
    static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"( \bnot | n't | n’t | n'ts | \bnever | \bavoid ) ( \s+ (do|to \s+ do) )? ( \s+ (any \s+ of \s+)? (this|these|the \s+ following) )? [\s:]* $
            | \b(forbidden|prohibited|anti-?patterns?|not \s+ allowed) \b",
        )
    });
    // "Dos and don'ts" introduces both kinds.
    FORBIDS.is_match(lead) && !lead.contains(" and don")
}

/// A negation reaches to the end of its clause, and past commas only along a list: "do not
/// commit, push or spawn agents", but not "do not search yourself, spawn an agent".
fn negated(sentence: &str, at: usize) -> bool {
    static CLAUSE_END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[:;|—–()] | \s-\s | \b(but|then|so|and \s+ always)\b"));
    static LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bn?or\b"));
    static CONDITION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(if|when|whenever|unless|that|which|where|to) \b [^,]* $"));

    let start = CLAUSE_END
        .find_iter(&sentence[..at])
        .last()
        .map_or(0, |end| end.end());
    let clause = &sentence[start..at];
    NEGATION
        .captures_iter(clause)
        .filter(|found| found.name("cancelled").is_none())
        .any(|found| {
            let word = found.get_match();
            let crosses_comma = clause[word.end()..].contains(',');
            let in_condition = CONDITION.is_match(&clause[..word.start()]);
            !crosses_comma || !in_condition && LIST.is_match(&sentence[start + word.end()..])
        })
}
