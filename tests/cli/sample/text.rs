//! Filler of a given size that reads like what it stands for. It repeats, so it compresses well.

pub const BYTES_PER_TOKEN: usize = 4;
const NAMES: [&str; 7] = [
    "order", "invoice", "refund", "coupon", "account", "payment", "receipt",
];

pub const RUST: &str = "\
pub fn load_NAME(store: &Store, id: Id) -> Result<Record> {
    let row = store.find(Table::of(\"NAME\"), id)?;
    Record::from_row(&row).context(\"a stored NAME is damaged\")
}

";
pub const TYPESCRIPT: &str = "\
export function NAMETotal(lines: Line[], region: Region): Money {
  const net = lines.reduce((sum, line) => sum.plus(line.price), Money.zero);
  return net.plus(taxOn(net, region));
}

";
pub const MARKDOWN: &str = "- The NAME page now loads its history in the background.\n";
pub const MATCHES: &str = "src/NAME/service:48:    total = round(NAME.amount * rate)\n";
pub const DIFF: &str = "\
@@ -12,3 +12,3 @@ load_NAME
-    amount = NAME.amount * 100
+    amount = NAME.amount_in_cents
";
pub const TEST_RESULTS: &str = "test NAME::rounds_half_a_cent_to_even ... ok\n";
pub const SERVER_LOG: &str = "WARN webhook: NAME.updated was not acknowledged; retrying in 30s\n";
pub const ISSUE: &str = "A customer in Quebec sees a NAME total that is one cent too high.\n";
pub const REPORT: &str = "The NAME code rounds each line; I left a note where that matters.\n";
pub const SUMMARY: &str = "Done so far: the NAME table is migrated and its tests pass.\n";

pub const BASE_INSTRUCTIONS: &str = "This line stands in for the agent's own instructions.\n";
pub const SKILLS: &str = "- NAME-fixtures: builds test data for one NAME.\n";
pub const PROJECT_RULES: &str = "- Run the NAME tests after any change under src/NAME.\n";
pub const TOOL_DESCRIPTION: &str = "Finds the tickets that mention a given NAME. ";

/// `pattern` over and over, each time with another word for `NAME`, to about `tokens`.
pub fn filler(pattern: &str, tokens: u64) -> String {
    let mut text = String::new();
    for name in NAMES.iter().cycle() {
        if text.len() >= tokens as usize * BYTES_PER_TOKEN {
            break;
        }
        text += &pattern.replace("NAME", name);
    }
    text
}

pub fn tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}
