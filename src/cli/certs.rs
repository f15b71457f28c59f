//! `autofission certs`: a CA and a serving pair.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use clap::Args;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use time::{Duration, OffsetDateTime};

use super::{error::Error, values};
use autofission_core::model::Name;

const EXAMPLES: &str = "\
Examples:
  # For a release in the namespace platform
  autofission certs --namespace platform

  # Renew the pair, and keep the CA
  autofission certs --force";

/// Write a CA and a serving certificate, for a cluster without cert-manager
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Certs {
    /// Where the files go
    #[arg(long, value_name = "DIRECTORY", default_value = "certs")]
    dir: PathBuf,
    /// The webhook's Service, which has the release's full name
    #[arg(long, value_name = "NAME", default_value = "autofission", value_parser = values::name)]
    service: Name,
    /// The release's namespace
    #[arg(long, short, value_name = "NAME", default_value = "fission", value_parser = values::name)]
    namespace: Name,
    /// A further DNS name or IP address; may be repeated
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// How long the serving certificate is valid
    #[arg(long, value_name = "N", default_value_t = 825, value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
    /// Replace an existing serving pair. An existing CA is always kept
    #[arg(long)]
    force: bool,
}

impl Certs {
    pub fn run(&self, out: &mut impl Write) -> Result<(), Error> {
        let ca = self.dir.join("ca.crt");
        let ca_key = self.dir.join("ca.key");
        let certificate = self.dir.join("tls.crt");
        let key = self.dir.join("tls.key");
        for path in [&certificate, &key] {
            if path.exists() && !self.force {
                let path = path.display();
                return Err(Error::Usage(format!(
                    "{path} exists: pass --force to replace the pair"
                )));
            }
        }
        let (issuer, mut files) = if ca.exists() || ca_key.exists() {
            (read_authority(&ca, &ca_key)?, Vec::new())
        } else {
            let (issuer, pem) = new_authority().map_err(|error| unusable(&error))?;
            let files = vec![(&ca_key, issuer.key().serialize_pem(), 0o600), (&ca, pem, 0o644)];
            (issuer, files)
        };
        let (pem, key_pem) = self.issue(&issuer).map_err(|error| unusable(&error))?;
        files.extend([(&key, key_pem, 0o600), (&certificate, pem, 0o644)]);
        for (path, contents, mode) in &files {
            let written = fs::create_dir_all(&self.dir)
                .and_then(|()| write_atomically(path, contents, *mode));
            if let Err(error) = written {
                let path = path.display();
                return Err(Error::Failed(format!(
                    "cannot write {path}: {error}. Choose another --dir"
                )));
            }
            writeln!(out, "Wrote {}", path.display())?;
        }

        let Self { service, namespace, .. } = self;
        let ca = shell_quoted(&ca);
        let certificate = shell_quoted(&certificate);
        let key = shell_quoted(&key);
        writeln!(
            out,
            "
To install with this pair:

  kubectl create secret tls {service}-tls -n {namespace} \\
    --cert={certificate} --key={key} \\
    --dry-run=client -o yaml | kubectl apply -f -
  helm upgrade --install {service} deploy/helm/autofission -n {namespace} \\
    --reset-then-reuse-values --set fullnameOverride={service} \\
    --set webhook.enabled=true,webhook.certificate.mode=existingSecret \\
    --set webhook.certificate.secretName={service}-tls \\
    --set-file webhook.certificate.caBundle={ca}"
        )?;
        Ok(())
    }

    fn issue(&self, issuer: &Issuer<KeyPair>) -> Result<(String, String), rcgen::Error> {
        let service = format!("{}.{}.svc", self.service, self.namespace);
        let local = ["localhost", "127.0.0.1", "::1"].map(str::to_owned);
        let names = [service].into_iter().chain(local).chain(self.host.iter().cloned());
        let mut params = parameters(names.collect(), "Autofission webhook", self.days.into())?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, issuer)?.pem(), key.serialize_pem()))
    }
}

fn parameters(
    names: Vec<String>,
    subject: &str,
    days: i64,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    let now = OffsetDateTime::now_utc();
    params.distinguished_name.push(DnType::CommonName, subject);
    // The cluster's clock may be behind this one.
    params.not_before = now - Duration::hours(1);
    params.not_after = now + Duration::days(days);
    Ok(params)
}

fn new_authority() -> Result<(Issuer<'static, KeyPair>, String), rcgen::Error> {
    let mut params = parameters(Vec::new(), "Autofission CA", 7300)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let key = KeyPair::generate()?;
    let pem = params.self_signed(&key)?.pem();
    Ok((Issuer::new(params, key), pem))
}

fn read_authority(certificate: &Path, key: &Path) -> Result<Issuer<'static, KeyPair>, Error> {
    let fail = |path: &Path, cause: &dyn std::fmt::Display| {
        let remedy = "Restore it, or move ca.crt and ca.key away to start a new CA";
        Error::Usage(format!("cannot use the CA's {}: {cause}. {remedy}", path.display()))
    };
    let read = |path| fs::read_to_string(path).map_err(|error| fail(path, &error));
    let pem = read(certificate)?;
    let signer = KeyPair::from_pem(&read(key)?).map_err(|error| fail(key, &error))?;
    let (_, block) = x509_parser::pem::parse_x509_pem(pem.as_bytes())
        .map_err(|error| fail(certificate, &error))?;
    let parsed = block.parse_x509().map_err(|error| fail(certificate, &error))?;
    if parsed.public_key().raw != signer.subject_public_key_info() {
        return Err(fail(key, &"it is not the key of ca.crt"));
    }
    Issuer::from_ca_cert_pem(&pem, signer).map_err(|error| fail(certificate, &error))
}

fn unusable(error: &rcgen::Error) -> Error {
    Error::Usage(format!("cannot make a certificate: {error}. Check each --host"))
}

/// A key is never readable by others, and no reader sees half a file.
fn write_atomically(path: &Path, contents: &str, mode: u32) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    let mut file = fs::File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    let written = file.write_all(contents.as_bytes()).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

fn shell_quoted(path: &Path) -> String {
    // Quoting fails only on a NUL, which no argument can hold.
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
