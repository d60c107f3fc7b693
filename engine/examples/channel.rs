// Adds a channel of its own: a chat, in which the node repeats each viewer's text to all, after the sender's name.
//
// It needs no cargo feature. `FRAMEWIRE_NODE_LINK` is a link from `framewire-relay token --role node`.

use framewire_engine::{
    Channel, ChannelEvent, Delivery, Direction, Framebuffer, Node, NodeChannel, NodeEvent, NodeOptions, Participant,
    Picture, Problem, Scope, Size, Source,
};

const SCREEN: Size = Size::new(640, 360);

async fn repeat(chat: &NodeChannel, from: &Participant, text: &str) -> Result<(), Problem> {
    chat.send(format!("{}: {text}", from.name)).await?;
    chat.audit(from, "said", text)
}

async fn run_chat(chat: NodeChannel) {
    while let Ok(event) = chat.next_event().await {
        let result = match event {
            ChannelEvent::Message { from, data, .. } => repeat(&chat, &from, &String::from_utf8_lossy(&data)).await,
            ChannelEvent::Unsupported(problem) => Err(problem),
            _ => Ok(()),
        };
        if let Err(problem) = result {
            eprintln!("{problem}");
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let screen = Framebuffer::new(SCREEN)?;
    let mut background = Picture::new(SCREEN);
    background.fill(SCREEN.rect(), 0x10_2030);
    screen.paint(background.view(), 0, 0);

    let mut chat = Channel::new("chat", Delivery::Broadcast, Scope::Picture);
    chat.direction = Direction::Both;
    chat.needs_control = false;
    chat.is_recorded = true;
    let mut options = NodeOptions::default();
    options.channels.push(chat);

    let link = std::env::var("FRAMEWIRE_NODE_LINK")?.parse()?;
    let mut node = Node::start(Source::framebuffer(&screen), link, options).await?;
    tokio::spawn(run_chat(node.channel("chat")?));
    loop {
        if let NodeEvent::Links(links) = node.next_event().await? {
            println!("{}", links.watch);
        }
    }
}
