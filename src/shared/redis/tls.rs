//! The certificates for `rediss://`.

use std::sync::OnceLock;

use redis::{ClientTlsConfig, TlsCertificates};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::shared::share::Tls;

static DEFAULT_ROOTS: OnceLock<String> = OnceLock::new();

/// Sets what is trusted without a `ca`: Node's certificates, and the system's. Later calls do nothing.
pub fn trust_by_default(of_node: &str) {
    DEFAULT_ROOTS.get_or_init(|| {
        let of_node = CertificateDer::pem_slice_iter(of_node.as_bytes()).flatten();
        usable(of_node.chain(rustls_native_certs::load_native_certs().certs))
    });
}

pub fn certificates(Tls { ca, cert, key }: &Tls) -> Result<TlsCertificates, String> {
    let roots = match ca {
        Some(ca) => usable(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten()),
        None => DEFAULT_ROOTS.get().cloned().unwrap_or_default(),
    };
    if roots.is_empty() {
        return Err("Expected `shared.tls.ca` to be PEM text with a certificate in it".into());
    }
    let identity = cert.clone().zip(key.clone());
    let client_tls = identity
        .map(|(cert, key)| ClientTlsConfig { client_cert: cert.into(), client_key: key.into() });
    Ok(TlsCertificates { client_tls, root_cert: Some(roots.into()) })
}

/// The redis crate takes only PEM, and refuses a whole bundle for one bad certificate.
fn usable(certificates: impl Iterator<Item = CertificateDer<'static>>) -> String {
    let good = certificates.filter(|each| RootCertStore::empty().add(each.clone()).is_ok());
    good.map(|each| pem::encode(&pem::Pem::new("CERTIFICATE", each.to_vec()))).collect()
}
