//! Reads a `postgres://` address.
//!
//! The signing keys travel over this connection. So unless `sslmode` says otherwise, a server on another machine must
//! show a certificate that verifies, where libpq would settle for any or none.

use std::path::Path;

use framewire_transport::{PemFile, crypto};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Problem;

pub(super) struct Target {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// For messages, without the password.
    pub(super) name: String,
}

/// The address may hold a password, so it is never repeated.
fn invalid(cause: impl std::fmt::Display) -> Problem {
    let hint = "Give it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with a special character such as @ as %40.";
    Problem::invalid(format!("The database's address cannot be used: {cause}."), hint)
}

/// The library's own text names only the kind of an error.
pub(super) fn cause_of(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

fn tls(root_file: Option<&str>) -> Result<MakeRustlsConnect, Problem> {
    let mut roots = RootCertStore::empty();
    match root_file.filter(|&file| file != "system") {
        Some(file) => {
            let pem = PemFile::read(Path::new(file)).map_err(|error| invalid(format_args!("{file}: {error}")))?;
            let certificates =
                pem.certificates().ok_or_else(|| invalid(format_args!("{file} holds no certificate")))?;
            roots.add_parsable_certificates(certificates)
        }
        None => roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
    };
    let builder =
        ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().map_err(invalid)?;
    Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

/// Also returns the file of root certificates, if the address names one.
pub(crate) fn parse_url(url: &str) -> Result<(Config, Option<String>), Problem> {
    let url = url.trim().trim_matches(['"', '\'']);
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(invalid("it does not start with postgres://"));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let mut pairs: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).collect();
    // The client library knows neither the file nor all of the modes.
    let mut take = |key: &str| {
        let pair = pairs.extract_if(.., |pair| pair.split('=').next() == Some(key)).last()?;
        url::form_urlencoded::parse(pair.as_bytes()).next().map(|(_, value)| value.into_owned())
    };
    let (mode, root_file) = (take("sslmode"), take("sslrootcert"));
    let rest = if pairs.is_empty() { base.into() } else { format!("{base}?{}", pairs.join("&")) };
    let mut config: Config = rest.parse().map_err(|error| invalid(cause_of(&error)))?;
    let needs_tls = match mode.as_deref() {
        Some("disable") => false,
        Some("require" | "verify-ca" | "verify-full") => true,
        None | Some("allow" | "prefer") => root_file.is_some() || !config.get_hosts().iter().all(is_local),
        Some(other) => return Err(invalid(format_args!("{other:?} is no sslmode"))),
    };
    config.ssl_mode(if needs_tls { SslMode::Require } else { SslMode::Disable });
    Ok((config, root_file))
}

impl Target {
    pub(super) fn parse(url: &str) -> Result<Self, Problem> {
        let (mut config, root_file) = parse_url(url)?;
        if config.get_application_name().is_none() {
            config.application_name("framewire-relay");
        }
        if config.get_password().is_none()
            && let Ok(password) = std::env::var("PGPASSWORD")
        {
            config.password(password);
        }
        let host = match config.get_hosts().first().ok_or_else(|| invalid("it names no host"))? {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        };
        let name = format!("Postgres at {host}:{}", config.get_ports().first().unwrap_or(&5432));
        Ok(Self { tls: tls(root_file.as_deref())?, config, name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_needs_tls_unless_it_is_switched_off_and_no_error_shows_the_password() {
        let mode = |url| Target::parse(url).unwrap().config.get_ssl_mode();
        assert_eq!(mode(" postgres://me@localhost/relay\n"), SslMode::Disable);
        assert_eq!(mode("postgresql://me@db.example/relay?sslmode=prefer&connect_timeout=3"), SslMode::Require);
        assert_eq!(mode("postgres://me@127.0.0.1/relay?sslmode=verify-full"), SslMode::Require);
        assert_eq!(mode("postgres://me@db.example/relay?sslmode=disable"), SslMode::Disable);
        for wrong in
            ["mysql://me:hunter2@db/relay", "postgres://me:hunter2@db:port/relay", "postgres://me:hunter2@db/?x=1"]
        {
            assert!(!Target::parse(wrong).err().unwrap().message().contains("hunter2"));
        }
    }
}
