//! The settings of TLS, and words for its failures, each with its fix.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::{env, fs, io};

use gerbang_core::egress::Scheme;
use hyper_rustls::ConfigBuilderExt;
use rustls::{CertificateError, ClientConfig, RootCertStore};

const USE_HTTP: &str = "If it serves plain HTTP on that port, start the URL with http://";

/// For `https` this loads the system's root certificates, or those that `SSL_CERT_FILE` names.
pub(crate) fn config(scheme: Scheme) -> Result<ClientConfig, String> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| format!("TLS cannot be set up: {error}"))?;
    let builder = match scheme {
        Scheme::Https => builder.with_native_roots().map_err(|_| no_roots())?,
        _ => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}

/// Why no root certificate could be loaded.
fn no_roots() -> String {
    unusable_root_file().unwrap_or_else(|| {
        "no root certificates were found. Install the system's, or set SSL_CERT_FILE to a PEM file of them".into()
    })
}

/// `None` if the failure to connect is not one of TLS, or has no known fix.
pub(crate) fn explain(error: &(dyn Error + 'static)) -> Option<String> {
    // An `io::Error` leaves the error that it wraps out of its sources.
    let mut causes = std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    });
    causes.find_map(|cause| match (cause.downcast_ref::<rustls::Error>(), cause.downcast_ref::<io::Error>()) {
        (Some(rustls::Error::InvalidCertificate(fault)), _) => Some(explain_certificate(fault)),
        (Some(rustls::Error::InvalidMessage(_)), _) => Some(format!("it does not answer in TLS. {USE_HTTP}")),
        (_, Some(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Some(format!("it hung up during the TLS handshake. {USE_HTTP}"))
        }
        _ => None,
    })
}

fn explain_certificate(fault: &CertificateError) -> String {
    use CertificateError::*;
    match fault {
        UnknownIssuer | BadSignature => {
            let fix =
                unusable_root_file().unwrap_or("Set SSL_CERT_FILE to a PEM file with that issuer's certificate".into());
            format!("its certificate is from an issuer that is not trusted. {fix}")
        }
        // rustls passes this fault of webpki's on with no case of its own.
        Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
            "it uses a CA certificate as its own. Give it one with basicConstraints CA:FALSE".into()
        }
        NotValidForName | NotValidForNameContext { .. } => {
            format!("{fault}. Use a name that it is valid for, or add this one to its subjectAltName")
        }
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            "its certificate has expired or is not valid yet. Renew it, or correct this machine's clock".into()
        }
        other => format!("its certificate is not valid ({other}). Give it a new one"),
    }
}

fn unusable_root_file() -> Option<String> {
    let file = env::var_os("SSL_CERT_FILE")?;
    let fault = match fs::read(&file) {
        Ok(content) if String::from_utf8_lossy(&content).contains("-----BEGIN CERTIFICATE-----") => return None,
        Ok(_) => "holds no PEM certificate".into(),
        Err(error) => format!("cannot be read: {error}"),
    };
    Some(format!("SSL_CERT_FILE names {}, which {fault}. Correct it or unset it", Path::new(&file).display()))
}
