//! Tells an English request to delegate from a description or a prohibition.
//!
//! All text is in lower case. A sentence is a request when one of its phrases asks for an agent
//! and no negation reaches that phrase.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Words that can only mean a child agent.
const SUBAGENT: &str = r"( sub[\s-]?agents? | spawn_agent | agent \s+ teams? | (task|agent) \s+ tool
    | (child|parallel|background|worker|helper|separate|fresh|specialist|specialized|dedicated
       |multiple|several|another|more|second|independent|explore|explorer|reviewer|review|research) \s+ agents? ) \b";

/// "Agent" as a noun of its own, and not as in "user agent string" or "agent.py".
const AGENT: &str = r"( (sub[\s-]?)?agents? | reviewers? | implementers? | explorers? | helpers )
    ( \s*$ | \s*[,:;|()] | \.(\s|$)
    | \s+ (to|for|with|per|in|on|when|whenever|if|that|which|and|or|at|after|before|only|so|as|once|first|instead)\b )";

/// Where a verb is a command: first in its clause, or after a word that urges.
const COMMAND: &str = r"( ^ | [,:;|(>—–→] | \s-\s
    | \b( and|then|or|but|so|please|always|also|just|only|first|instead|should|must|shall|proactively
        | (you|codex|claude) \s+ (can|may|will) | (free|sure|hesitate|forget|remember|need|have|prefer|try
        | allowed|encouraged|expected|authori[sz]ed|permission|fine|ok) \s+ to ) \b )
    \s* ( [a-z]+ly \s+ )?";

/// Up to five words between a verb and its object.
const WORDS: &str = r"\s+ ( [^\s,;]+ \s+ ){0,5}?";

/// Each phrase is read against its whole sentence, so a file that is one endless sentence needs a limit.
const MOST_PHRASES: usize = 8;

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| pattern("agent|delegat|spawn|dispatch|task \\s tool|fan \\s|fork"));

/// Each form of a request. Its one named group starts at the word that asks.
static REQUESTS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let commands = format!(
        r"{COMMAND} (?<ask>
          (spawn|dispatch|launch|fork|invoke|summon|(spin|fire) \s+ (up|off)|kick \s+ off) {WORDS} {AGENT}
        | (use|prefer|call|run|start|create|employ|leverage|ask|have|let|get|send|give|assign|spawn|launch
          |dispatch|consider|consult|throw|deploy|engage|enlist|utili[sz]e|favou?r|task|involve|try|bring \s+ in
          |make \s+ use \s+ of|reach \s+ for|(rely|lean) \s+ on|default \s+ to) {WORDS} {SUBAGENT}
        | (use|ask|have|let) \s+ (the|an?) \s+ ([a-z]+[_-][a-z_-]+ | [a-z]+[^s ]er | architect) \s+ {AGENT}
        | use \s+ agents \b
        | [^|→]* → {WORDS} sub-?agent
        | one \s+ (task \s+ per \s+ sub-?agent | sub-?agent \s+ (per|for))
        | (delegate|hand|offload|farm|route|split|distribute|divide|paralleli[sz]e|fan|pass|push|send|leave|assign|give|do|run
          |get|move|break|isolate|perform|execute|handle|implement|review|research|explore|investigate|verify)
          \b [^;]{{0,80}}? \b(to|across|among|between|over|with|in|into|from|via|through|using) {WORDS} ({SUBAGENT} | agents \b)
        | (delegate|hand|offload) \b [^;]{{0,80}}? \b to {WORDS} {AGENT}
        | delegate \s+ ( [a-z]+ly | when(ever)? | by \s+ default | in \s+ parallel | early ) \b
        | delegate {WORDS} (work|tasks?|subtasks?|research|reviews?|exploration|searches|implementation|anything|everything)
          ( \s*$ | \s*[.,;:] | \s+ (when|whenever|if|that|in|and|by|rather|instead|where)\b )
        | fork \s+ (yourself | (the|your) \s+ (conversation|context|session)) \b )"
    );
    let statements = format!(
        r"\b(?<ask>
          (should|must|shall|always|are \s+ to) \s+ (always \s+)? (be \s+ [a-z]+ | go | run | happen) \s+
          (to|by|in|through|via) {WORDS} {SUBAGENT}
        | (goes|go|gets?|needs?|requires?) \s+ (to|through|its \s+ own|their \s+ own) {WORDS} {SUBAGENT}
        | (sub[\s-]?agents?|delegation) \s+ ( (should|must|may|can) \s+ be \s+ (used|spawned|launched)
          | (is|are) \s+ ([a-z]+ly \s+)? (the \s+ default|expected|encouraged|required|mandatory|preferred|recommended|allowed|authori[sz]ed|welcome) )
        | subagent-driven-development | dispatching-parallel-agents )"
    );
    vec![pattern(&commands), pattern(&statements)]
});

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"( \b(not|never|no|cannot|avoid|refrain|forbidden|prohibited|without|rather \s+ than|instead \s+ of) | n't | n’t ) \b
          (?<cancelled> \s+ (hesitate|forget|only|wait|sure|matter|exceptions?) \b )?",
    )
});

/// What withdraws a request from within or after it.
static WITHDRAWAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[a-z]+ \s+ (no|zero|not \s+ to|to \s+ avoid) \s
        | ^[^,]* \b (without|instead \s+ of|rather \s+ than|over) \s+ ([a-z]+ing \s+)? (an? \s+ | any \s+)? sub-?agent
        | \b(is|are) \s+ (not \s+ (allowed|permitted|available)|forbidden|prohibited|disabled|banned)
        | \| \s* (no|never|forbidden|denied) \s* \|",
    )
});

/// A request that waits for the user's own adds nothing to what Codex does anyway.
static ONLY_WHEN_ASKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bonly \b .* \b( (user|i) \s+ ([a-z]+ \s+)? (asks?|asked|requests?|says?|tells?|approves?)
        | (when|if) \s+ ([a-z]+ly \s+)? (asked|requested|told|instructed) | (on|upon|at) \s+ ([a-z']+ \s+){0,2} request ) \b",
    )
});

/// Where in the sentence it asks for a subagent, if it does.
pub fn request(sentence: &str) -> Option<usize> {
    if !MENTION.is_match(sentence) {
        return None;
    }
    let phrases = REQUESTS
        .iter()
        .flat_map(|form| form.captures_iter(sentence).take(MOST_PHRASES));
    phrases
        .filter_map(|phrase| Some(phrase.name("ask")?.start()))
        .filter(|&at| !negated(sentence, at) && !WITHDRAWAL.is_match(&sentence[at..]))
        .min()
        .filter(|_| !ONLY_WHEN_ASKED.is_match(sentence))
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
