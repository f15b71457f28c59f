//! Certificates for loopback servers.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    SigningKey,
};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
#[derive(Clone)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.distinguished_name.push(DnType::CommonName, format!("CA {}", fastrand::u32(..)));
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// As `caBundle` and a kubeconfig want it.
    pub fn bundle(&self) -> String {
        BASE64_STANDARD.encode(self.pem())
    }

    /// A serving pair for DNS names and IP addresses.
    pub fn issue(&self, names: &[&str]) -> Pair {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(names).unwrap();
        // Python 3.13 and later, which the peer may run on, want this and the CA's key usage.
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.0).unwrap();
        Pair { certificate: certificate.pem(), key: key.serialize_pem() }
    }

    pub fn issue_for_admin(&self) -> Pair {
        let (certificate, key) = self.sign_for_admin();
        Pair { certificate: certificate.pem(), key: key.serialize_pem() }
    }

    fn sign_for_admin(&self) -> (rcgen::Certificate, KeyPair) {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &self.0).unwrap(), key)
    }

    /// A client's pair as `openssl x509 -req` made them before OpenSSL 3.2. rcgen writes only version 3.
    pub fn issue_version_1_for_admin(&self) -> Pair {
        const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
        let (certificate, key) = self.sign_for_admin();

        let (parts, _) = split_der(certificate.der());
        let (fields, after_fields) = split_der(parts);
        let algorithm = der(0x30, split_der(after_fields).0);
        let signed = der(0x30, fields.strip_prefix(&VERSION_3).unwrap());
        let signature = der(3, &[vec![0], self.0.key().sign(&signed).unwrap()].concat());
        let whole = der(0x30, &[signed, algorithm, signature].concat());
        let text = BASE64_STANDARD.encode(whole);
        let certificate =
            format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
        Pair { certificate, key: key.serialize_pem() }
    }
}

fn der(tag: u8, contents: &[u8]) -> Vec<u8> {
    let head = match u16::try_from(contents.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![tag, low],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&head, contents].concat()
}

/// The contents of the first value, and what follows it.
fn split_der(der: &[u8]) -> (&[u8], &[u8]) {
    let (length, rest) = match der[1] {
        ..0x80 => der[1..].split_at(1),
        long => der[2..].split_at(usize::from(long - 0x80)),
    };
    rest.split_at(length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

impl Pair {
    /// Writes `tls.crt`, then `tls.key`.
    pub fn write(&self, directory: &Path) {
        std::fs::write(directory.join("tls.crt"), &self.certificate).unwrap();
        std::fs::write(directory.join("tls.key"), &self.key).unwrap();
    }
}
