//! Gets the price file from an address or from disk. This is the program's only use of the network.

use std::convert::Infallible;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ureq::http::Uri;

use super::Error;
use crate::sys::tls;

pub const PUBLIC_ADDRESS: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// About ten times the real file.
pub(super) const MOST_MIB: u64 = 64;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Where the price file is.
#[derive(Clone, Debug)]
pub enum PriceSource {
    Address(Uri),
    File(PathBuf),
}

impl FromStr for PriceSource {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.parse::<Uri>() {
            Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) => Self::Address(uri),
            _ => Self::File(text.into()),
        })
    }
}

impl fmt::Display for PriceSource {
    /// Leaves out an address's login and query, which may be secret: this text is stored and printed.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Address(uri) => {
                let authority = uri.authority().map_or("", |authority| authority.as_str());
                let host = authority.rsplit('@').next().unwrap_or_default();
                write!(
                    f,
                    "{}://{host}{}",
                    uri.scheme_str().unwrap_or_default(),
                    uri.path()
                )
            }
        }
    }
}

impl PriceSource {
    pub fn read(&self) -> Result<String, Error> {
        let unreadable = |source| Error::Read {
            from: self.to_string(),
            source,
        };
        let reader: Box<dyn Read> = match self {
            Self::File(path) => Box::new(File::open(path).map_err(unreadable)?),
            Self::Address(uri) => {
                let request = ureq::get(uri)
                    .config()
                    .timeout_global(Some(TIME_LIMIT))
                    .tls_config(tls::with_system_certificates())
                    .build();
                let response = request.call().map_err(|error| Error::Download {
                    from: self.to_string(),
                    source: error.into(),
                })?;
                Box::new(response.into_body().into_reader())
            }
        };
        let mut text = String::new();
        let most = MOST_MIB << 20;
        reader
            .take(most + 1)
            .read_to_string(&mut text)
            .map_err(unreadable)?;
        if text.len() as u64 > most {
            return Err(Error::TooLarge(self.to_string()));
        }
        Ok(text)
    }
}
