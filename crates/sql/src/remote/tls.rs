//! Whose certificate is accepted from a database server.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;

const MAX_ROOTS_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(super) enum CertificateCheck {
    /// As libpq under `prefer` and `require`: encrypted, with no check of who is there.
    Anyone,
    System,
    /// The roots in this PEM file.
    File(String),
}

impl CertificateCheck {
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[allow(
            deprecated,
            reason = "the alternative is a large C build, for post-quantum algorithms"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match self {
            Self::Anyone => builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms))),
            Self::System => builder.with_platform_verifier().map_err(|error| error.to_string())?,
            Self::File(path) => builder.with_root_certificates(
                roots(path)
                    .ok_or_else(|| format!("sslrootcert {path} is not a file of certificates"))?,
            ),
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn roots(path: &str) -> Option<RootCertStore> {
    std::fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= MAX_ROOTS_BYTES)?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(CertificateDer::pem_file_iter(path).ok()?.flatten());
    Some(store).filter(|store| !store.is_empty())
}

/// Still checks that the server holds its certificate's key, which channel binding rests on.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
