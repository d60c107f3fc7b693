//! Obtains and renews the relay's certificate by ACME (RFC 8555), with the HTTP-01 challenge.
//!
//! The account and the certificate are among the store's secrets, so a cluster shares them. A challenge's answer follows
//! from the account alone, so whichever relay the authority reaches can give it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    Router,
    extract::{Path, State},
    http::{StatusCode, Uri},
    response::Redirect,
    routing::get,
};
use framewire_command::accept_tcp;
use framewire_protocol::{Fingerprint, system_error, unix_now};
use framewire_transport::{PemFile, crypto};
use instant_acme::{
    Account, AccountCredentials, AuthorizationStatus, ChallengeType, Identifier, NewAccount, NewOrder, OrderStatus,
    RetryPolicy,
};
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};
use tokio::{
    task::{JoinSet, spawn_blocking},
    time::{Instant, sleep, timeout},
};
use url::{Host, Url};

use crate::{Problem, certificates::Certificates, code, http, listen, settings::AcmeSettings, store::Store};

const MAX_CONNECTIONS: usize = 64;
const ORDER_TIMEOUT: Duration = Duration::from_secs(120);
/// How often the store is read while another relay, or a later attempt, is to bring a certificate.
const POLL_PERIOD: Duration = Duration::from_secs(2);
const CHECK_PERIOD: Duration = Duration::from_secs(3600);
/// After a failed order. It doubles, since authorities allow about five failures an hour.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(120);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(6 * 3600);

#[derive(Serialize, Deserialize)]
struct StoredAccount {
    thumbprint: String,
    credentials: AccountCredentials,
}

struct Acme {
    settings: AcmeSettings,
    url: String,
    identifier: Identifier,
    account_name: String,
    certificate_name: String,
    store: Arc<dyn Store>,
    certificates: Arc<Certificates>,
    thumbprint: OnceLock<String>,
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    let hint = "Check that url's host leads to this relay, and that its port 80 is open to the authority.";
    Problem::new(code::CERTIFICATE_REJECTED, format!("No certificate was obtained: {cause}."), hint)
}

pub(crate) fn start(
    settings: &AcmeSettings,
    url: &str,
    store: Arc<dyn Store>,
    certificates: Arc<Certificates>,
    tasks: &mut JoinSet<()>,
) -> Result<(), Problem> {
    let identifier = match Url::parse(url).map_err(failed)?.host() {
        Some(Host::Ipv4(address)) => Identifier::Ip(address.into()),
        Some(Host::Ipv6(address)) => Identifier::Ip(address.into()),
        Some(Host::Domain(name)) => Identifier::Dns(name.into()),
        None => return Err(failed("url has no host")),
    };
    let host = Url::parse(url).ok().and_then(|url| url.host_str().map(|host| host.replace([':', '[', ']'], "-")));
    // Another authority, such as a staging one, has an account and certificates of its own.
    let authority: String =
        Fingerprint::of(settings.directory.as_bytes()).to_hex().replace(':', "").chars().take(8).collect();
    let acme = Arc::new(Acme {
        settings: settings.clone(),
        url: url.into(),
        identifier,
        account_name: format!("acme-{authority}.json"),
        certificate_name: format!("acme-{authority}-{}.pem", host.unwrap_or_default()),
        store,
        certificates,
        thumbprint: OnceLock::new(),
    });
    acme.load_certificate()?;

    let listener = listen::bind(settings.listen, socket2::Type::STREAM).and_then(|socket| {
        socket.set_nonblocking(true)?;
        tokio::net::TcpListener::from_std(socket.into())
    });
    let listener = listener.map_err(|error| {
        let message = format!("acme cannot listen on {}: {error}.", settings.listen);
        let hint =
            "Port 80 needs root or CAP_NET_BIND_SERVICE. Or forward it to another, and give that as acme_listen.";
        Problem::new(code::LISTEN_FAILED, message, hint)
    })?;
    let routes = Router::new().route("/.well-known/acme-challenge/{token}", get(answer_challenge));
    let routes = routes.fallback(redirect).with_state(acme.clone());
    tasks.spawn(accept_tcp(listener, MAX_CONNECTIONS, move |stream, _| http::serve_http(stream, routes.clone())));
    tasks.spawn(acme.run());
    Ok(())
}

async fn answer_challenge(State(acme): State<Arc<Acme>>, Path(token): Path<String>) -> Result<String, StatusCode> {
    if acme.thumbprint.get().is_none() {
        _ = acme.blocking(Acme::load_account).await;
    }
    let is_token = token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    acme.thumbprint.get().filter(|_| is_token).map(|key| format!("{token}.{key}")).ok_or(StatusCode::NOT_FOUND)
}

async fn redirect(State(acme): State<Arc<Acme>>, uri: Uri) -> Redirect {
    Redirect::temporary(&format!("{}/{}", acme.url, uri.path().trim_start_matches('/')))
}

impl Acme {
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let acme = self.clone();
        spawn_blocking(move || work(&acme)).await.map_err(|error| system_error("read a certificate", error))?
    }

    /// Puts the stored certificate to use. Returns how long until it is due for renewal, at two thirds of its life.
    fn load_certificate(&self) -> Result<Duration, Problem> {
        let pem = PemFile::new(&self.store.secrets().read(&self.certificate_name)?.unwrap_or_default());
        let Some((chain, key)) = pem.certificates().zip(pem.private_key()) else { return Ok(Duration::ZERO) };
        let Ok((_, leaf)) = x509_parser::parse_x509_certificate(&chain[0]) else { return Ok(Duration::ZERO) };
        let [from, until] = [leaf.validity.not_before, leaf.validity.not_after].map(|time| time.timestamp());
        let Ok(certified) = CertifiedKey::from_der(chain, key, &crypto()) else { return Ok(Duration::ZERO) };
        self.certificates.set_signed(Arc::new(certified));
        Ok(Duration::from_secs((until - (until - from) / 3 - unix_now() as i64).max(0) as u64))
    }

    /// Each certificate's renewal has a lock of its own, which is left to expire.
    fn try_lock(&self) -> Result<bool, Problem> {
        let current = self.store.secrets().read(&self.certificate_name)?.unwrap_or_default();
        let job = format!("{} after {}", self.certificate_name, Fingerprint::of(current.as_bytes()));
        Ok(self.load_certificate()?.is_zero() && self.store.try_lock(&job, ORDER_TIMEOUT)?)
    }

    fn load_account(&self) -> Result<Option<AccountCredentials>, Problem> {
        let Some(json) = self.store.secrets().read(&self.account_name)? else { return Ok(None) };
        let damaged =
            |error| failed(format_args!("{} is damaged: {error}", self.store.secrets().locate(&self.account_name)));
        let account: StoredAccount = serde_json::from_str(&json).map_err(damaged)?;
        self.thumbprint.get_or_init(|| account.thumbprint);
        Ok(Some(account.credentials))
    }

    async fn run(self: Arc<Self>) {
        let mut next_order_at = Instant::now();
        let mut retry_delay = FIRST_RETRY_DELAY;
        loop {
            let due_in = self.blocking(Self::load_certificate).await.unwrap_or(POLL_PERIOD);
            if !due_in.is_zero() {
                sleep(due_in.min(CHECK_PERIOD)).await;
                continue;
            }
            let may_order = Instant::now() >= next_order_at && self.blocking(Self::try_lock).await == Ok(true);
            if may_order {
                match timeout(ORDER_TIMEOUT, self.order()).await.unwrap_or_else(|_| Err(failed("it took too long"))) {
                    Ok(()) => {
                        retry_delay = FIRST_RETRY_DELAY;
                        // A clock that is far ahead finds every new certificate due.
                        if self.blocking(Self::load_certificate).await == Ok(Duration::ZERO) {
                            next_order_at = Instant::now() + MAX_RETRY_DELAY;
                        }
                        continue;
                    }
                    Err(problem) => {
                        let wait = humantime::format_duration(retry_delay);
                        tracing::warn!("{problem} {} The next attempt is in {wait}.", problem.hint());
                        next_order_at = Instant::now() + retry_delay;
                        retry_delay = MAX_RETRY_DELAY.min(2 * retry_delay);
                    }
                }
            }
            sleep(POLL_PERIOD).await;
        }
    }

    async fn account(self: &Arc<Self>) -> Result<Account, Problem> {
        let AcmeSettings { email, directory, ca_file, .. } = &self.settings;
        let builder = || ca_file.as_ref().map_or_else(Account::builder, Account::builder_with_root).map_err(failed);
        loop {
            if let Some(credentials) = self.blocking(Self::load_account).await? {
                return builder()?.from_credentials(credentials).await.map_err(failed);
            }
            let contact = format!("mailto:{email}");
            let new = NewAccount { contact: &[&contact], terms_of_service_agreed: true, only_return_existing: false };
            let (account, credentials) = builder()?.create(&new, directory.clone(), None).await.map_err(failed)?;
            let stored = StoredAccount { thumbprint: account.key_thumbprint().into(), credentials };
            let json = serde_json::to_string(&stored).map_err(failed)?;
            // If another relay was faster, its account is the one that counts.
            self.blocking(move |acme| acme.store.secrets().create(&acme.account_name, &json)).await?;
        }
    }

    async fn order(self: &Arc<Self>) -> Result<(), Problem> {
        let account = self.account().await?;
        let identifiers = std::slice::from_ref(&self.identifier);
        let mut order = account.new_order(&NewOrder::new(identifiers)).await.map_err(failed)?;
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization.map_err(failed)?;
            if authorization.status == AuthorizationStatus::Pending {
                let challenge = authorization.challenge(ChallengeType::Http01);
                challenge
                    .ok_or_else(|| failed("the authority offers no HTTP-01"))?
                    .set_ready()
                    .await
                    .map_err(failed)?;
            }
        }
        let patience = RetryPolicy::new().timeout(ORDER_TIMEOUT);
        if order.poll_ready(&patience).await.map_err(failed)? != OrderStatus::Ready {
            return Err(failed("the authority could not verify the host"));
        }
        let key = order.finalize().await.map_err(failed)?;
        let pem = order.poll_certificate(&patience).await.map_err(failed)? + &key;
        self.blocking(move |acme| acme.store.secrets().replace(&acme.certificate_name, &pem)).await
    }
}
