//! Kills a process tree when this process dies, however it dies: Windows ends a job's processes with its last handle.

use std::{
    io,
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle},
    process::Child,
    ptr,
};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
};

/// Dropping the watchdog leaves the tree running.
pub(crate) struct Watchdog(OwnedHandle);

fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Watchdog {
    pub(crate) fn start(_marker: &str) -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the call returns a new handle or null.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let watchdog = Self(job.try_into().map_err(|_| io::Error::last_os_error())?);
        watchdog.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(watchdog)
    }

    pub(crate) fn watch(&mut self, root: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), root.as_raw_handle()) })
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the handle is open, and the structure is the one that this class of information takes.
        check(unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            )
        })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // If this fails, what the command left running ends now.
        _ = self.set_limits(0);
    }
}
