// Makes a computer at the relay of the node link in FRAMEWIRE_NODE_LINK, and prints its agent's link.

#[cfg(target_os = "linux")]
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use framewire_computer::{RelayAccess, Settings, Supervisor, SupervisorOptions};

    let relay = RelayAccess::Remote(std::env::var("FRAMEWIRE_NODE_LINK")?.parse()?);
    let supervisor = Supervisor::start(SupervisorOptions::new("state".into(), relay)).await?;
    supervisor.create("ada", Settings::default()).await?;
    let links = supervisor.links("ada", std::time::Duration::from_secs(3600)).await?;
    println!("{}", links.agent.ok_or("it allows nothing")?);
    loop {
        supervisor.next_event().await?;
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {}
