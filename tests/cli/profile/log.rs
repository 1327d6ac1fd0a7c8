//! Writes a log whose token counts follow from its text: four bytes a token, and a perfect cache.

use serde_json::{Value, json};

use crate::support::Sandbox;

pub const ID: &str = "01a2b1fb-5893-7493-b1e5-00000000000a";
/// What every response writes. A quarter of it is reasoning.
const OUTPUT: u64 = 200;
const BASE_TOKENS: u64 = 5000;

pub struct Log {
    lines: Vec<Value>,
    context: u64,
    cached: u64,
    opening: u64,
    total: [u64; 3],
    seconds: i64,
    model: String,
    /// Usage is logged after the outputs of a response's calls, as many releases do.
    pub counts_late: bool,
}

pub fn text(tokens: u64) -> String {
    "word".repeat(tokens as usize)
}

impl Log {
    pub fn new() -> Self {
        Self::on("gpt-5.5")
    }

    pub fn on(model: &str) -> Self {
        let mut log = Self {
            lines: Vec::new(),
            context: BASE_TOKENS,
            cached: 0,
            opening: 0,
            total: [0; 3],
            seconds: 0,
            model: model.to_owned(),
            counts_late: false,
        };
        log.record("session_meta", json!({"id": ID, "cwd": "/code/shop", "source": "cli", "base_instructions": {"text": text(BASE_TOKENS)}}));
        log
    }

    pub fn record(&mut self, record_type: &str, payload: Value) -> &mut Self {
        self.seconds += 1;
        let at = jiff::Timestamp::from_second(1_790_000_000 + self.seconds).unwrap();
        self.lines
            .push(json!({"timestamp": at.to_string(), "type": record_type, "payload": payload}));
        self
    }

    pub fn message(&mut self, role: &str, text: &str) -> &mut Self {
        self.context += (text.len() as u64).div_ceil(4);
        self.record("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
    }

    pub fn turn(&mut self, trigger: &str) -> &mut Self {
        self.record(
            "event_msg",
            json!({"type": "task_started", "turn_attribution": {"turn_trigger": trigger}}),
        );
        self.record(
            "turn_context",
            json!({"model": self.model, "effort": "high"}),
        );
        self.message("user", &text(50))
    }

    pub fn prompt(&mut self) -> &mut Self {
        self.turn("user")
    }

    pub fn run(&mut self, command: &str, tokens: u64) -> &mut Self {
        self.call(
            "exec_command",
            &json!({"cmd": command, "workdir": "/code/shop"}),
            &text(tokens),
        )
    }

    pub fn call(&mut self, name: &str, arguments: &Value, output: &str) -> &mut Self {
        let id = format!("call_{}", self.seconds);
        self.record("response_item", json!({"type": "function_call", "name": name, "arguments": arguments.to_string(), "call_id": id}));
        self.count();
        self.record(
            "response_item",
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        );
        if self.counts_late {
            let last = self.lines.len() - 1;
            self.lines.swap(last - 1, last);
        }
        self.context += output.len() as u64 / 4;
        self
    }

    pub fn answer(&mut self) -> &mut Self {
        self.record(
            "response_item",
            json!({"type": "message", "role": "assistant", "content": []}),
        );
        self.count()
    }

    /// A compaction that leaves the opening and a summary of `tokens`.
    pub fn compact(&mut self, tokens: u64) -> &mut Self {
        self.answer();
        (self.context, self.cached) = (self.opening + tokens, 0);
        self.record("compacted", json!({"message": "A summary."}))
    }

    fn count(&mut self) -> &mut Self {
        let usage = |[input, cached, output]: [u64; 3]| json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output, "reasoning_output_tokens": output / 4});
        let last = [self.context, self.cached, OUTPUT];
        self.total = [0, 1, 2].map(|index| self.total[index] + last[index]);
        if self.opening == 0 {
            self.opening = self.context - 50;
        }
        (self.cached, self.context) = (self.context, self.context + OUTPUT);
        self.record("event_msg", json!({"type": "token_count", "info": {"total_token_usage": usage(self.total), "last_token_usage": usage(last)}}))
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    pub fn saved(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        save(&sandbox, &self.lines());
        sandbox
    }
}

pub fn save(sandbox: &Sandbox, lines: &[String]) -> std::path::PathBuf {
    sandbox.write(
        format!("home/.codex/sessions/rollout-2026-09-21T14-13-20-{ID}.jsonl"),
        lines.concat(),
    )
}
