//! Throwaway certificates.

use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, NamedGroup, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// A new CA, and a certificate from it for a server on loopback.
pub struct Pki {
    pub ca: Certificate,
    pub certificate: Certificate,
    pub key: KeyPair,
    issuer: Issuer<'static, KeyPair>,
}

impl Pki {
    pub fn generate() -> Self {
        Self::try_generate().expect("generate certificates")
    }

    fn try_generate() -> Result<Self, rcgen::Error> {
        let mut ca_params = CertificateParams::default();
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca_name = format!("test CA {:x}", fastrand::u64(..));
        ca_params
            .distinguished_name
            .push(DnType::CommonName, ca_name);
        let ca_key = new_key();
        let ca = ca_params.self_signed(&ca_key)?;

        let key = new_key();
        let names = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let issuer = Issuer::new(ca_params, ca_key);
        let certificate = CertificateParams::new(names)?.signed_by(&key, &issuer)?;
        Ok(Self {
            ca,
            certificate,
            key,
            issuer,
        })
    }

    /// A certificate and its key, as PEM.
    pub fn client_certificate(&self, user: &str) -> (String, String) {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user);
        let key = new_key();
        let certificate = params
            .signed_by(&key, &self.issuer)
            .expect("sign a certificate");
        (certificate.pem(), key.serialize_pem())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        let key = PrivateKeyDer::Pkcs8(self.key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.der().clone()], key)
            .expect("the key fits its certificate");
        Arc::new(config).into()
    }

    pub fn connector(&self) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add(self.ca.der().clone()).expect("our CA parses");
        let config = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Arc::new(config).into()
    }
}

/// P-256, as ring's P-384 is slow enough to starve a busy test run.
pub fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("generate a key")
}

#[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
fn crypto() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::ring::default_provider();
    // Every client here offers it, and one that does not lead with it is asked to.
    provider
        .kx_groups
        .retain(|group| group.name() == NamedGroup::X25519);
    Arc::new(provider)
}
