//! Uses a page as a person would, in a headless browser.

mod chromium;
mod firefox;

use std::path::Path;

use serde_json::Value;

use crate::support::Sandbox;

const HEIGHT: u32 = 640;

#[derive(Clone, Copy)]
pub enum Engine {
    Chromium,
    Firefox,
}

#[derive(Clone, Copy)]
pub enum Media {
    Light,
    Dark,
    Print,
}

/// The operations that each browser has its own protocol for.
trait Driver {
    fn navigate(&mut self, url: &str);
    /// The value of a JavaScript promise.
    fn evaluate(&mut self, expression: &str) -> Value;
    fn press(&mut self, key: &str);
    fn type_text(&mut self, text: &str);
    fn touch(&mut self, point: [i64; 2]);
    fn resize(&mut self, width: u32);
    fn emulate(&mut self, media: Media);
    /// The page's errors and network requests.
    fn complaints(&mut self) -> Vec<Value>;
}

/// Makes a test for each browser from each function that takes an [`Engine`].
macro_rules! in_each_browser {
    ($($test:ident,)+) => {
        mod chromium {
            $(
                #[test]
                #[ignore = "needs Chromium"]
                fn $test() {
                    super::$test(super::Engine::Chromium);
                }
            )+
        }
        mod firefox {
            $(
                #[test]
                #[ignore = "needs Firefox"]
                fn $test() {
                    super::$test(super::Engine::Firefox);
                }
            )+
        }
    };
}
pub(super) use in_each_browser;

pub struct Browser(Box<dyn Driver>);

impl Browser {
    /// Opens `page` in a window that is `width` pixels wide.
    pub fn open(engine: Engine, sandbox: &Sandbox, page: &Path, width: u32) -> Self {
        let mut browser = Self(match engine {
            Engine::Chromium => Box::new(chromium::Chromium::start(sandbox)),
            Engine::Firefox => Box::new(firefox::Firefox::start(sandbox)),
        });
        browser.0.navigate(&format!("file://{}", page.display()));
        browser.wait_for("document.readyState === 'complete'");
        browser.resize(width);
        browser
    }

    /// Runs the body of an async function, once what came before it has been drawn.
    #[track_caller]
    pub fn run(&mut self, body: &str) -> Value {
        let expression = format!(
            "(async () => {{
                for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                const all = (selector) => [...document.querySelectorAll(selector)];
                {body}
            }})()"
        );
        self.0.evaluate(&expression)
    }

    /// Waits until a JavaScript condition holds, and fails if it does not.
    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        let holds = self.run(&format!(
            "for (let frame = 0; frame < 600 && !({condition}); frame++) await new Promise(requestAnimationFrame);
             return Boolean({condition})"
        ));
        assert_eq!(holds, true, "{condition}");
    }

    /// The text of each element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.run(&format!(
            "return all({selector:?}).map((element) => element.textContent)"
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Moves to the first element that matches and whose text begins with `text`.
    #[track_caller]
    pub fn focus(&mut self, selector: &str, text: &str) -> &mut Self {
        self.run(&format!(
            "all({selector:?}).find((element) => element.textContent.startsWith({text:?})).focus()"
        ));
        self
    }

    pub fn press(&mut self, key: &str) -> &mut Self {
        self.0.press(key);
        self
    }

    pub fn type_text(&mut self, text: &str) {
        self.0.type_text(text);
    }

    /// Types `text` over what is in a field.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.focus(selector, "")
            .run("document.activeElement.select()");
        self.0.type_text(text);
    }

    /// Touches the first element that matches, at `fraction` of its width.
    #[track_caller]
    pub fn tap(&mut self, selector: &str, fraction: f64) -> &mut Self {
        let point = self.run(&format!(
            "const [element] = all({selector:?});
             element.scrollIntoView({{ block: 'center' }});
             const {{ x, y, width, height }} = element.getBoundingClientRect();
             return [x + width * {fraction}, y + height / 2].map(Math.round)"
        ));
        self.run("");
        self.0.touch(serde_json::from_value(point).unwrap());
        self
    }

    pub fn resize(&mut self, width: u32) {
        self.0.resize(width);
        self.wait_for(&format!("innerWidth === {width}"));
    }

    pub fn emulate(&mut self, media: Media) -> &mut Self {
        self.0.emulate(media);
        let query = match media {
            Media::Light => "(prefers-color-scheme: light)",
            Media::Dark => "(prefers-color-scheme: dark)",
            Media::Print => "print",
        };
        self.wait_for(&format!("matchMedia({query:?}).matches"));
        self
    }

    /// Opens a cell of each row, and every fold.
    pub fn open_everything(&mut self) {
        self.run("all('.opener').forEach((button) => button.click())");
        self.run("all('details').forEach((fold) => { fold.open = true })");
    }

    pub fn complaints(&mut self) -> Vec<Value> {
        self.run("");
        self.0.complaints()
    }

    /// Fails if the page asked for anything but itself, threw, or broke its own policy.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        let complaints = self.complaints();
        assert!(complaints.is_empty(), "{complaints:#?}");
    }
}
