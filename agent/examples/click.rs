//! Takes a screenshot, clicks its middle, types `hello`, and prints the screenshot's size.
//!
//! It takes an agent's link in FRAMEWIRE_LINK, as `framewire share --allow control` prints it.

use framewire_agent::{Click, Computer, ComputerOptions, Point, ScreenshotOptions, TypeText};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let link = std::env::var("FRAMEWIRE_LINK").map_err(|_| "set FRAMEWIRE_LINK to an agent's link")?;
    let computer = Computer::connect(link.parse()?, ComputerOptions::default()).await?;

    let screenshot = computer.screenshot(ScreenshotOptions::default()).await?;
    let middle = Point::new(screenshot.size.width / 2, screenshot.size.height / 2);
    computer.click(Click::new(middle)).await?;
    computer.type_text(TypeText::new("hello")).await?;
    println!("{}", screenshot.size);

    computer.close().await;
    Ok(())
}
