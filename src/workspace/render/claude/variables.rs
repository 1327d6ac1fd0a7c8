//! Variables that we set under `env` in somebody else's `settings.json`.
//!
//! JSON has no comments, so a second variable says how to undo each one:
//!
//! ```json
//! "NAME": "new",
//! "SPAWNWISE_SET_NAME": "new over \"old\""
//! ```

use crate::sys::json::JsonFile;
use crate::sys::text::Error;

pub const MARK_PREFIX: &str = "SPAWNWISE_SET_";
const OVER: &str = " over ";

/// A file that already has this value is left alone.
pub fn set(json: &mut JsonFile, name: &str, value: &str) -> Result<(), Error> {
    let (variable, mark) = pointers(name);
    if *json.get(&variable) == value {
        return Ok(());
    }
    let over = users_value(json, name).map(|old| format!("{OVER}{old}"));
    json.set(&variable, &value.into())?;
    json.set(
        &mark,
        &format!("{value}{}", over.unwrap_or_default()).into(),
    )
}

/// Undoes `set`. A value that the user has changed since then stays.
pub fn unset(json: &mut JsonFile, name: &str) -> Result<(), Error> {
    let (variable, mark) = pointers(name);
    let old = users_value(json, name);
    json.remove(&mark)?;
    match old {
        Some(old) => json.restore(&variable, &old),
        None => json.remove(&variable),
    }
}

/// As it was typed. `None` if the variable is there only because we added it.
fn users_value(json: &JsonFile, name: &str) -> Option<String> {
    let (variable, mark) = pointers(name);
    let mark = json.get(&mark).as_str().map(|mark| {
        mark.split_once(OVER)
            .map_or((mark, None), |(ours, old)| (ours, Some(old)))
    });
    match mark {
        Some((ours, old)) if *json.get(&variable) == ours => old,
        _ => json.source(&variable),
    }
    .map(str::to_owned)
}

fn pointers(name: &str) -> (String, String) {
    (format!("/env/{name}"), format!("/env/{MARK_PREFIX}{name}"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_users_value_comes_back_and_a_later_change_of_theirs_stays() {
        let parse = |text: &str| JsonFile::parse(Path::new("file"), text.to_owned()).unwrap();
        for original in [
            "",
            "{}",
            r#"{"env":{"A":"x over \u0079"}}"#,
            r#"{"env":{"A":1}}"#,
        ] {
            let mut json = parse(original);
            set(&mut json, "A", "first").unwrap();
            set(&mut json, "A", "second").unwrap();
            assert_eq!(json.get("/env/A"), "second");

            let mut changed = json.clone();
            changed.set("/env/A", &"mine".into()).unwrap();
            unset(&mut changed, "A").unwrap();
            assert_eq!(*changed.get("/env"), serde_json::json!({"A": "mine"}));

            unset(&mut json, "A").unwrap();
            assert_eq!(json.text(), original);
        }
    }
}
