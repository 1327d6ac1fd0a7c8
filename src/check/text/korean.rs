//! Tells a Korean request to delegate from a description or a prohibition.
//!
//! Korean puts the verb after its object and the mood after the verb, so the test is an agent,
//! then a verb of delegating, then an ending that asks. Rules are usually written in the plain
//! present (위임한다) or as a bare noun (위임), and both count as asking.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Underscores stand for the name of a preset.
const SUBAGENT: &str = r"( (서브|하위|보조|자식|병렬|별도의?|전문|전담|담당|여러|다른|새|새로운|독립된?|백그라운드|워커
      |리뷰어?|(탐색|조사|검색|검토|검증|구현|테스트)용?|[a-z_]) [\s-]* 에이전트
    | sub-?agents? | spawn_agent | (task|agent) \s* (도구|툴) | 에이전트 \s* (팀 | (여러|두|세) \s* 개 | 여럿) | __+ \s* )";

/// Verbs made with 하다 that mean delegating whatever the agent is called.
const DELEGATE: &str = "(위임|스폰|spawn|포크|분배|디스패치|dispatch)";

/// Verbs made with 하다 that mean it only when the object is plainly a subagent.
const EMPLOY: &str = "(사용|활용|이용|호출|생성|실행|할당|배정|투입|처리|수행|진행|요청|의뢰|부탁|지시|배분|담당|인계|소환|가동|동원)";

/// Kinds of work, which a subagent may be the means of.
const WORK: &str = "(작업|조사|탐색|리뷰|검토|검증|구현|검색|분석|확인|작성|분리|분산|분할|병렬화)";

const ENDING: &str = r"\s* ( 한다 | 하라 | 하세요 | 하십시오 | 합니다 | 합시다 | 하자 | 하고 | 하며 | 하되 | 하여 | 하기 | 하도록 | 함
    | 할 \s* (것 | 수 \s* 있) | 한 \s* (뒤|후|다음) | 해 | 시킨다 | 시켜 | 하는 \s* (것|게|편) | (을|를|이|가|은|는|으로)? \s* (권장|필수|원칙|우선|허용|기본)
    | [.,:(|] | $ )";

const NATIVE: &str = r"( 맡긴다 | 맡겨 | 맡기(고|세요|십시오|기|며|되|도록|자|는 \s* (것|게)) | 맡길 \s* 것 | 맡깁니다 | 맡김
    | 띄운다 | 띄워 | 띄우(고|세요|십시오|기|며|되|도록|자|는 \s* (것|게)) | 띄울 \s* 것 | 띄웁니다 | 띄움 )";

const NATIVE_EMPLOY: &str = r"( 쓴다 | 씁니다 | 써(라|서|도|야) | 넘긴다 | 넘깁니다 | 넘겨 | 나눈다 | 나눕니다 | 나눠 | 나누어
    | 돌린다 | 돌립니다 | 돌려 | 시킨다 | 시킵니다 | 시켜 | 부른다 | 부릅니다 | 불러 | 보낸다 | 만들어 | 붙인다 | 붙여 | 거친다 | 거쳐 | 물어
    | (쓰|넘기|나누|돌리|시키|부르|보내) (세요|십시오|고|자) | (쓸|넘길|나눌|돌릴|시킬|부를|보낼|거칠) \s* 것 )";

static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"( \s* [^\s,]+ \s+ ){0,5}? \s*";
    // The particle must make the agent the object, goal or means. As a subject (서브에이전트는)
    // it is being described.
    let role = format!(r"들? \s* ( (을|를|에게|한테|에서|에|으로|로) (는|도|만)? | \s ) {words}");
    let means = r"들? \s* (으로 | 로 | 에게 | [을를] \s* 통해)";
    pattern(&format!(
        r"{SUBAGENT} {role} ( ({DELEGATE}|{EMPLOY}) {ENDING} | {NATIVE} | {NATIVE_EMPLOY} )
        | {SUBAGENT} {means} ( {words} {WORK} ( {ENDING} | [을를]? \s* 받 ) | \s* \.? $ )
        | (에이전트|agents?) {role} ( {DELEGATE} {ENDING} | {NATIVE} )
        | {SUBAGENT} 가 {words} [^\s]+게 \s* 한다
        | {SUBAGENT} 가 \s* (맡는다|담당한다|한다|맡게|맡도록|(수행|처리|{WORK})하(게|도록))
        | (→|->) {words} {SUBAGENT} \s* ([.(|]|$)
        | 에이전트를 \s* (병렬로|동시에|적극(적으로)?) \s* {EMPLOY} {ENDING}
        | (일|{WORK}) (은|는|을|를) \s* ((병렬로|적극|적극적으로|항상|반드시|모두|전부|최대한|가급적) \s*)* (위임|포크) {ENDING}"
    ))
});

/// A negation in the phrase or in what is left of its clause.
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?<cancelled> 아끼 | 망설이 | 주저하 | 잊 )? 지 \s* (는|도)? \s* (마|말|않|못)
        | 금지 | 금한다 | 불가 | 삼가 | 삼간 | 자제 | 지양 | 피한다 | 없이 | 대신 | 아니 | (^|\s) 안 \s* (된|됨|돼|됩|쓴|한다)",
    )
});

/// A phrase about something of a subagent, or about being one.
static BELONGING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"에이전트 \s+ (결과|설정|정의|목록|로그|프롬프트|파일|모델) | 에이전트로 \s+ (일하|동작|돌 \s)",
    )
});

static ONLY_WHEN_ASKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(요청|지시|허락|승인|요구) [^\s]* \s* ([^\s]+ \s*)? (때만|때에만|경우만|경우에만|시에만)",
    )
});

pub fn is_korean(text: &str) -> bool {
    text.chars().any(|c| ('가'..='힣').contains(&c))
}

/// Where in the sentence it asks for a subagent, if it does.
pub fn request(sentence: &str) -> Option<usize> {
    if ONLY_WHEN_ASKED.is_match(sentence) {
        return None;
    }
    let stands = |phrase: &regex::Match| {
        // After "and" or "but" a new clause begins, with a mood of its own.
        let closed = phrase.as_str().ends_with(['고', '며', '되', ',', '.']);
        let rest = sentence[phrase.end()..]
            .split_inclusive(' ')
            .take(if closed { 0 } else { 3 });
        let end = phrase.end() + rest.map(str::len).sum::<usize>();
        !is_negative(&sentence[phrase.start()..end]) && !BELONGING.is_match(phrase.as_str())
    };
    REQUEST
        .find_iter(sentence)
        .find(stands)
        .map(|phrase| phrase.start())
}

/// Whether the text has a negation anywhere.
pub fn is_negative(text: &str) -> bool {
    NEGATION
        .captures_iter(text)
        .any(|found| found.name("cancelled").is_none())
}

/// Whether a heading or introduction makes prohibitions of the items below it.
pub fn forbids_list(lead: &str) -> bool {
    ["금지", "하지 말", "하지 않", "안 되는"]
        .iter()
        .any(|word| lead.contains(word))
}
