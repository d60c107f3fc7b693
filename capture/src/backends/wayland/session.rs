//! A session with the portal: for the screen alone, or for the screen and input.

use std::os::fd::OwnedFd;

use ashpd::{
    Error, PortalError,
    desktop::{
        PersistMode, Session,
        remote_desktop::{DeviceType, RemoteDesktop, SelectDevicesOptions},
        screencast::{CursorMode, Screencast, SelectSourcesOptions, SourceType, Stream},
    },
    zbus::Connection,
};
use futures_util::{StreamExt, stream::LocalBoxStream};

use super::consent::Consent;

const DEVICES: DeviceType = DeviceType::KEYBOARD.union(DeviceType::POINTER);

pub(super) enum PortalSession {
    Screen(Session<Screencast>),
    Remote(RemoteDesktop, Session<RemoteDesktop>),
}

pub(super) struct Grant {
    pub(super) streams: Vec<Stream>,
    /// The user may share the screen without allowing input.
    pub(super) has_input: bool,
}

impl PortalSession {
    /// Falls back to a screen-only session if the portal takes no input.
    pub(super) async fn create(bus: &Connection, screen: &Screencast, wants_input: bool) -> Result<Self, Error> {
        if wants_input
            && let Ok(remote) = RemoteDesktop::with_connection(bus.clone()).await
            && remote.available_device_types().await.is_ok_and(|devices| devices.contains(DEVICES))
        {
            let session = remote.create_session(Default::default()).await?;
            return Ok(Self::Remote(remote, session));
        }
        screen.create_session(Default::default()).await.map(Self::Screen)
    }

    pub(super) async fn closed_signals(&self) -> Result<LocalBoxStream<'_, ()>, Error> {
        Ok(match self {
            Self::Screen(session) => session.receive_closed().await?.map(drop).boxed_local(),
            Self::Remote(_, session) => session.receive_closed().await?.map(drop).boxed_local(),
        })
    }

    pub(super) async fn ask(&self, screen: &Screencast, consent: &mut Consent) -> Result<Grant, Error> {
        match self.request(screen, consent).await {
            // The token is damaged, or from a newer portal.
            Err(Error::Portal(PortalError::InvalidArgument(_))) if consent.token().is_some() => {
                consent.store(None);
                self.request(screen, consent).await
            }
            result => result,
        }
    }

    async fn request(&self, screen: &Screencast, consent: &mut Consent) -> Result<Grant, Error> {
        // Asking for a mode that is not offered closes the session.
        let offered = screen.available_cursor_modes().await.unwrap_or_default();
        let mode = [CursorMode::METADATA, CursorMode::EMBEDDED].into_iter().find(|&mode| offered.contains(mode));
        let sources =
            SelectSourcesOptions::default().set_sources(SourceType::MONITOR).set_multiple(true).set_cursor_mode(mode);
        let persist_mode = PersistMode::ExplicitlyRevoked;
        match self {
            Self::Screen(session) => {
                screen
                    .select_sources(session, sources.set_persist_mode(persist_mode).set_restore_token(consent.token()))
                    .await?
                    .response()?;
                let granted = screen.start(session, None, Default::default()).await?.response()?;
                consent.store(granted.restore_token());
                Ok(Grant { streams: granted.streams().into(), has_input: false })
            }
            Self::Remote(remote, session) => {
                let mut devices = SelectDevicesOptions::default().set_devices(DEVICES);
                // Version 1 of the interface cannot persist consent.
                if remote.version() >= 2 {
                    devices = devices.set_persist_mode(persist_mode).set_restore_token(consent.token());
                }
                remote.select_devices(session, devices).await?.response()?;
                screen.select_sources(session, sources).await?.response()?;
                let granted = remote.start(session, None, Default::default()).await?.response()?;
                let has_input = granted.devices().contains(DEVICES);
                // Restoring a grant without input would never let the user be asked for input again.
                consent.store(granted.restore_token().filter(|_| has_input));
                Ok(Grant { streams: granted.streams().into(), has_input })
            }
        }
    }

    pub(super) async fn open_pipewire(&self, screen: &Screencast) -> Result<OwnedFd, Error> {
        match self {
            Self::Screen(session) => screen.open_pipe_wire_remote(session, Default::default()).await,
            Self::Remote(_, session) => screen.open_pipe_wire_remote(session, Default::default()).await,
        }
    }
}
