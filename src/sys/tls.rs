//! The platform's TLS settings.

use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

/// Trusts the system's certificates, so that a company's proxy works as it does for other programs.
/// `Cargo.toml` builds in the provider that is chosen here.
pub fn with_system_certificates() -> TlsConfig {
    let provider = if cfg!(any(target_os = "macos", windows)) {
        TlsProvider::NativeTls
    } else {
        TlsProvider::Rustls
    };
    TlsConfig::builder()
        .provider(provider)
        .root_certs(RootCerts::PlatformVerifier)
        .build()
}
