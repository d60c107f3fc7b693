//! Waking a computer of `framewire computer`, putting it to sleep, and resetting it.

use framewire_engine::builtin::{ComputerCall, PastCommand};

use crate::{
    computer::Computer,
    error::{Error, Result},
    session::Permission,
};

impl Computer {
    async fn manage(&self, call: ComputerCall) -> Result<()> {
        self.session.authorize(Permission::Manage)?;
        self.session.ask_supervisor(call, &self.cancellation).await.map(drop)
    }

    /// Returns once the computer is awake. Any other call but [`Self::status`] wakes it too.
    pub async fn wake(&self) -> Result<(), Error> {
        self.manage(ComputerCall::Wake {}).await
    }

    /// Ends the computer's programs, and returns once its home is saved.
    pub async fn sleep(&self) -> Result<(), Error> {
        self.manage(ComputerCall::Sleep {}).await
    }

    /// Wipes the computer's home. `confirm` has to be its name. It fails while a command runs or another has control.
    pub async fn reset(&self, confirm: &str) -> Result<(), Error> {
        self.manage(ComputerCall::Reset { confirm: confirm.into(), is_browser_only: false }).await
    }

    /// Like [`Self::reset`], for its browsers' profiles alone.
    pub async fn reset_browser(&self, confirm: &str) -> Result<(), Error> {
        self.manage(ComputerCall::Reset { confirm: confirm.into(), is_browser_only: true }).await
    }

    /// The computer's last 20 commands, the earliest first, without waking it.
    pub async fn recent_commands(&self) -> Result<Vec<PastCommand>, Error> {
        self.session.authorize(Permission::Exec)?;
        if !self.session.is_computer() {
            return Err(Error::invalid("This node keeps no commands.", "That takes `framewire computer`."));
        }
        self.session.ask_supervisor(ComputerCall::Commands {}, &self.cancellation).await
    }
}
