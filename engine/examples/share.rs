// Shares this desktop through a relay, with a link from `framewire-relay token --role node`.
use framewire_engine::{DesktopOptions, Node, NodeEvent, NodeOptions, Source};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let link = std::env::var("FRAMEWIRE_NODE_LINK")?.parse()?;
    let source = Source::desktop(DesktopOptions::default())?;
    let mut node = Node::start(source, link, NodeOptions::default()).await?;
    loop {
        if let NodeEvent::Links(links) = node.next_event().await? {
            println!("{}", links.watch);
        }
    }
}
