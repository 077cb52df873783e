//! The secret that the clusters share, and TLS that admits only those who have it.
//!
//! The secret is the seed of an Ed25519 key. Both ends present that key (RFC 7250) and accept no other.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme, version};
use tenon::machine::Draft;

use crate::error::{Error, Result, SYSTEM};

const SECRET_BYTES: usize = 32;
/// What precedes the seed in the PKCS #8 form of an Ed25519 key (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

type Verdict<T> = std::result::Result<T, rustls::Error>;

pub struct Credentials {
    pub(super) client: Arc<ClientConfig>,
    pub(super) server: Arc<ServerConfig>,
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but rustls's other provider is a far larger build"
)]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

pub(super) fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    let filled = provider().secure_random.fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| Error::new(SYSTEM, "the system gives no random numbers"))
}

impl Credentials {
    /// Writes a new secret to a new file that only its owner can read.
    pub fn create(path: &Path) -> Result<()> {
        let digits = random::<SECRET_BYTES>()?.map(|byte| format!("{byte:02x}")).concat();
        let written = Draft::creating(path, 0o600).and_then(|mut draft| {
            writeln!(draft.file, "{digits}")?;
            draft.publish()
        });
        written.map_err(|cause| Error::file(path, cause))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut text = Vec::new();
        let mode = File::open(path)
            .and_then(|file| (&file).take(1024).read_to_end(&mut text).and_then(|_| file.metadata()))
            .map_err(|cause| Error::file(path, cause))?
            .permissions()
            .mode();
        let text = String::from_utf8_lossy(&text);
        let digits: Option<Vec<_>> =
            text.trim_start_matches('\u{feff}').trim().chars().map(|c| c.to_digit(16)).collect();
        let digits = digits.filter(|digits| digits.len() == 2 * SECRET_BYTES).ok_or_else(|| {
            Error::file(path, "it must hold 64 hexadecimal digits; `tenon-mpi credentials FILE` makes such a file")
        })?;
        if mode & 0o077 != 0 {
            return Err(Error::file(path, "other users have access to these credentials; run `chmod 600` on the file"));
        }
        let secret: Vec<_> = digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect();
        Self::from_secret(&secret).map_err(|cause| Error::link(format_args!("cannot set up TLS: {cause}")))
    }

    fn from_secret(secret: &[u8]) -> Verdict<Self> {
        let provider = Arc::new(provider());
        let key = ring::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from([PKCS8_PREFIX, secret].concat()))?;
        let public = CertificateDer::from(key.public_key().ok_or(rustls::Error::NoCertificatesPresented)?.to_vec());
        let verifier =
            Arc::new(SameKey { public: public.clone(), algorithms: provider.signature_verification_algorithms });
        let own = Arc::new(CertifiedKey::new(vec![public], key));
        let mut client = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&[&version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_client_cert_resolver(Arc::new(rustls::client::AlwaysResolvesClientRawPublicKeys::new(own.clone())));
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(rustls::server::AlwaysResolvesServerRawPublicKeys::new(own)));
        // Every connection proves the key anew.
        client.resumption = rustls::client::Resumption::disabled();
        server.send_tls13_tickets = 0;
        Ok(Self { client: client.into(), server: server.into() })
    }
}

#[derive(Debug)]
struct SameKey {
    public: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl SameKey {
    fn check(&self, presented: &CertificateDer) -> Verdict<()> {
        if *presented == self.public { Ok(()) } else { Err(rustls::CertificateError::UnknownIssuer.into()) }
    }
}

/// The methods that the verifiers of clients and of servers have in common.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            Err(rustls::PeerIncompatible::Tls12NotOfferedOrEnabled.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            verify_tls13_signature_with_raw_key(message, &self.public.as_ref().into(), signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        self.check(key).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for SameKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        self.check(key).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}
