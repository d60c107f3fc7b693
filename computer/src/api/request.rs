//! One request, and its answer.

use std::time::{Duration, SystemTime};

use framewire_engine::{Problem, code};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    computer::ComputerInfo,
    settings::Settings,
    supervisor::{Reset, Supervisor},
};

const DEFAULT_LINK_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[allow(missing_docs)]
#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Request {
    List {},
    Show {
        name: String,
    },
    Create {
        name: String,
        #[serde(default)]
        settings: Settings,
        expires_seconds: Option<u64>,
    },
    Links {
        name: String,
        expires_seconds: Option<u64>,
        session: Option<String>,
    },
    Wake {
        name: String,
    },
    Sleep {
        name: String,
    },
    Reset {
        name: String,
        #[serde(default)]
        confirm: String,
        #[serde(default)]
        browser_only: bool,
    },
    Limit {
        name: String,
        max_awake_seconds: Option<u64>,
    },
    Delete {
        name: String,
    },
    Undelete {
        name: String,
    },
}

fn unix_time(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn describe(info: &ComputerInfo) -> Value {
    let by_waker: serde_json::Map<_, _> =
        info.awake_by.iter().map(|(waker, time)| (waker.clone(), time.as_secs_f64().into())).collect();
    json!({
        "name": info.name,
        "state": info.state.as_str(),
        "disk_used": info.disk_used,
        "disk_quota": info.settings.quota,
        "home": info.home.as_str(),
        "wakes": info.wakes,
        "awake_seconds": info.awake().as_secs_f64(),
        "awake_seconds_by": by_waker,
        "awake_seconds_total": info.awake_total.as_secs_f64(),
        "kept_until": info.kept_until.map(unix_time),
        "settings": info.settings,
    })
}

async fn with_links(
    supervisor: &Supervisor,
    name: &str,
    seconds: Option<u64>,
    session: Option<String>,
) -> Result<Value, Problem> {
    session.as_deref().map_or(Ok(()), framewire_engine::check_session)?;
    let links = supervisor.links(name, seconds.map_or(DEFAULT_LINK_LIFETIME, Duration::from_secs)).await?;
    let missing = || Problem::new(code::PROTOCOL_VIOLATION, "The relay has issued no control link.", "Update it.");
    let (control, mut agent) = links.control.zip(links.agent).ok_or_else(missing)?;
    if let Some(session) = session {
        agent = agent.with_option("session", &session);
    }
    let mut answer = describe(&supervisor.info(name).await?);
    for (key, link) in [("watch_url", links.watch), ("control_url", control), ("agent_url", agent)] {
        answer[key] = link.to_string().into();
    }
    answer["expires"] = unix_time(links.expires).into();
    Ok(answer)
}

#[allow(missing_docs)]
pub async fn handle(supervisor: Supervisor, request: Request) -> Result<Value, Problem> {
    // Spawned, so that a client that leaves does not stop it half-way.
    let handling = tokio::spawn(async move { answer(&supervisor, request).await });
    handling.await.map_err(|error| framewire_engine::system_error("answer", error))?
}

async fn answer(supervisor: &Supervisor, request: Request) -> Result<Value, Problem> {
    let info = match request {
        Request::List {} => {
            let (deleted, computers): (Vec<_>, Vec<_>) =
                supervisor.list().into_iter().partition(|info| info.kept_until.is_some());
            let [computers, deleted] = [computers, deleted].map(|infos| infos.iter().map(describe).collect::<Vec<_>>());
            return Ok(json!({ "computers": computers, "deleted": deleted }));
        }
        Request::Show { name } => {
            let mut answer = describe(&supervisor.info(&name).await?);
            answer["commands"] = json!(supervisor.commands(&name).await?);
            return Ok(answer);
        }
        Request::Create { name, settings, expires_seconds } => {
            supervisor.create(&name, settings).await?;
            return with_links(supervisor, &name, expires_seconds, None).await;
        }
        Request::Links { name, expires_seconds, session } => {
            return with_links(supervisor, &name, expires_seconds, session).await;
        }
        Request::Undelete { name } => {
            supervisor.undelete(&name).await?;
            return with_links(supervisor, &name, None, None).await;
        }
        Request::Wake { name } => supervisor.wake(&name).await?,
        Request::Sleep { name } => supervisor.sleep(&name).await?,
        Request::Reset { name, confirm, browser_only } => {
            supervisor.reset(&name, &confirm, if browser_only { Reset::Browser } else { Reset::Home }).await?
        }
        Request::Limit { name, max_awake_seconds } => {
            supervisor.set_max_awake(&name, max_awake_seconds.map(Duration::from_secs)).await?
        }
        Request::Delete { name } => supervisor.delete(&name).await?,
    };
    Ok(describe(&info))
}
