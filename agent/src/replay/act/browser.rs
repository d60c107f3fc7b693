//! The steps on a browser's tabs and dialogs.

use framewire_engine::quoted;
use tokio::time::Instant;

use super::Actor;
use crate::{
    error::Result,
    replay::find::failed,
    skills::{BrowserCommand, Place, reads_alike},
    tools::browser::{Browse, BrowserAction},
};

impl Actor<'_> {
    pub(super) async fn browse(&self, action: BrowserAction, tab: Option<u32>) -> Result<()> {
        self.finder.computer.browser(Browse { tab, ..Browse::new(action) }).await.map(drop)
    }

    pub(super) async fn await_dialog(&self, wanted: &str) -> Result<()> {
        let (deadline, examples) =
            (Instant::now() + self.finder.timeout, self.finder.values.examples_before(self.index));
        loop {
            match self.finder.computer.browser(Browse::new(BrowserAction::List)).await?.dialog {
                Some(dialog) if reads_alike(wanted, &dialog.message, &examples) => return Ok(()),
                Some(dialog) => {
                    return Err(failed(format!(
                        "The page's dialog says {}, and not {wanted:?}.",
                        quoted(&dialog.message)
                    )));
                }
                None if Instant::now() >= deadline => return Err(failed("The page shows no dialog.")),
                None => self.finder.await_damage().await?,
            }
        }
    }

    pub(super) async fn command(&self, command: BrowserCommand) -> Result<()> {
        let action = match command {
            BrowserCommand::AcceptDialog => BrowserAction::AcceptDialog(String::new()),
            BrowserCommand::DismissDialog => BrowserAction::DismissDialog,
            BrowserCommand::SwitchTab => return self.switch_tab().await,
            BrowserCommand::Back => BrowserAction::Back,
            BrowserCommand::Forward => BrowserAction::Forward,
            BrowserCommand::Reload => BrowserAction::Reload,
            BrowserCommand::CloseTab => BrowserAction::CloseTab,
        };
        self.finder.settle().await?;
        self.browse(action, None).await
    }

    pub(super) async fn switch_tab(&self) -> Result<()> {
        let next = self.skill.steps.get(self.index + 1).map(|next| &next.place).or(self.skill.ending.as_ref());
        let wanted = next
            .filter(|place| !place.page.is_empty())
            .ok_or_else(|| failed("The next step does not tell which tab is meant."))?;
        let examples = self.finder.values.examples_before(self.index);
        let tabs = self.finder.computer.browser(Browse::new(BrowserAction::List)).await?.tabs;
        let is_meant = |url: &str| wanted.matches(&Place { page: url.into(), ..Place::default() }, &examples);
        match tabs.iter().filter(|tab| is_meant(&tab.url)).collect::<Vec<_>>()[..] {
            [tab] => self.browse(BrowserAction::SwitchTab, Some(tab.id)).await,
            ref others => Err(failed(format!("{} tabs show {wanted}.", others.len()))),
        }
    }
}
