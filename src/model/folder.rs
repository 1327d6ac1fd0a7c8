//! Where a thread worked. The log may be from another machine and another system.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkFolder {
    /// As it was logged.
    pub path: String,
    /// The repository's address, as [`repository_name`] gives it.
    pub remote: Option<String>,
    /// What the disk showed when the log was read, if the folder was in a git checkout then.
    pub checkout: Option<Checkout>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Checkout {
    /// The top folder of the repository's main checkout.
    pub root: String,
    /// The folder's counterpart in the main checkout. Outside a worktree, the folder itself.
    pub counterpart: String,
}

/// Where a session was started, under names that are the same for all sessions of that place.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// Its folder.
    pub name: Arc<str>,
    /// Its repository: an address, or else a folder.
    pub repo: Arc<str>,
    /// For a worktree, the same folder in the main checkout. Otherwise the folder itself.
    pub in_main_checkout: Arc<str>,
}

impl Project {
    /// A project of which nothing else is known.
    pub fn named(name: Arc<str>) -> Self {
        Self {
            repo: Arc::clone(&name),
            in_main_checkout: Arc::clone(&name),
            name,
        }
    }
}

/// The parts of a path that was logged on any system.
pub fn names(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(['/', '\\']).filter(|name| !name.is_empty())
}

/// `host/owner/name` for any spelling of a git remote's address, without its credentials.
pub fn repository_name(address: &str) -> Option<String> {
    let address = address.trim();
    let (has_scheme, rest) = match address.split_once("://") {
        Some((_, rest)) => (true, rest),
        None => (false, address),
    };
    // A query may hold a token, and a password may hold any character. So a query goes first if
    // the address before it is whole, and then all that comes before the last `@`.
    let is_whole = |start: &&str| {
        start
            .rsplit('@')
            .next()
            .and_then(|end| end.split_once('/'))
            .is_some_and(|(host, _)| host.contains('.') && !host.contains(':'))
    };
    let rest = rest
        .split(['?', '#'])
        .next()
        .filter(is_whole)
        .unwrap_or(rest);
    let rest = rest.rsplit('@').next()?.split(['?', '#']).next()?;
    let is_local = rest.starts_with(['/', '\\', '.']) || rest.get(1..2) == Some(":");
    let name = match rest.split_once(['/', ':']).filter(|_| !is_local) {
        Some((host, path)) => {
            let has_port = has_scheme && rest[host.len()..].starts_with(':');
            // Some hosts serve SSH under another name, and Azure under another path too.
            let is_filler =
                |name: &&str| host.ends_with("dev.azure.com") && ["v3", "_git"].contains(name);
            let path: Vec<&str> = names(path)
                .skip(has_port.into())
                .filter(|name| !is_filler(name))
                .collect();
            let host = host.trim_start_matches("ssh.").trim_start_matches("www.");
            format!("{host}/{}", path.join("/")).to_lowercase()
        }
        None => rest.to_owned(),
    };
    let name = name.trim_end_matches('/');
    let name = name.strip_suffix(".git").unwrap_or(name);
    (!name.is_empty()).then(|| name.trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_spelling_of_an_address_gives_one_name() {
        for address in [
            "https://example.com/acme/shop.git",
            "https://Example.com/Acme/shop/",
            "https://dev:s3/cr@t@example.com:8443/acme/shop.git?token=x",
            "https://example.com/acme/shop.git?user=me@example.org&token=x",
            "ssh://git@ssh.example.com:443/acme/shop.git",
            "git@example.com:acme/shop.git",
            "example.com:/acme/shop",
            "ssh://git@example.com:22/acme/shop.git",
        ] {
            let name = repository_name(address);
            assert_eq!(name.unwrap(), "example.com/acme/shop", "{address}");
        }
        assert_eq!(
            repository_name("file:///srv/Shop/.git").unwrap(),
            "/srv/Shop"
        );
        assert_eq!(
            repository_name("git@ssh.dev.azure.com:v3/acme/web/shop"),
            repository_name("https://acme@dev.azure.com/acme/web/_git/shop")
        );
        assert_eq!(repository_name(" "), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn no_password_changes_the_name(user in "[a-z.@-]{0,8}", password in "\\PC{0,12}") {
            let name = repository_name(&format!("https://{user}:{password}@example.com/a/b.git"));
            prop_assert_eq!(name.unwrap(), "example.com/a/b");
        }
    }
}
