//! The monitors, with their scales and whether they show HDR.

use std::ptr;

use windows_sys::{
    Win32::{
        Devices::Display::{
            DISPLAYCONFIG_DEVICE_INFO_GET_ADVANCED_COLOR_INFO, DISPLAYCONFIG_DEVICE_INFO_GET_SDR_WHITE_LEVEL,
            DISPLAYCONFIG_DEVICE_INFO_GET_SOURCE_NAME, DISPLAYCONFIG_DEVICE_INFO_HEADER,
            DISPLAYCONFIG_DEVICE_INFO_TYPE, DISPLAYCONFIG_GET_ADVANCED_COLOR_INFO, DISPLAYCONFIG_MODE_INFO,
            DISPLAYCONFIG_PATH_INFO, DISPLAYCONFIG_SDR_WHITE_LEVEL, DISPLAYCONFIG_SOURCE_DEVICE_NAME,
            DisplayConfigGetDeviceInfo, GetDisplayConfigBufferSizes, QDC_ONLY_ACTIVE_PATHS, QueryDisplayConfig,
        },
        Foundation::{LPARAM, LUID, RECT},
        Graphics::Gdi::{EnumDisplayMonitors, GetMonitorInfoW, HDC, HMONITOR, MONITORINFOEXW},
        UI::{
            HiDpi::{GetDpiForMonitor, MDT_EFFECTIVE_DPI},
            WindowsAndMessaging::MONITORINFOF_PRIMARY,
        },
    },
    core::BOOL,
};

use super::PhysicalPixels;

/// Bits of the advanced colour flags. Automatic colour management sets both on an SDR monitor, and HDR only the first.
const ADVANCED_COLOUR_IS_ON: u32 = 2;
const WIDE_COLOUR_IS_ENFORCED: u32 = 4;
/// `DISPLAYCONFIG_DEVICE_INFO_GET_ADVANCED_COLOR_INFO_2`, of Windows 11 24H2, which windows-sys lacks.
const GET_COLOUR_MODE: DISPLAYCONFIG_DEVICE_INFO_TYPE = 15;
const MODE_HDR: u32 = 2;

/// `DISPLAYCONFIG_GET_ADVANCED_COLOR_INFO_2`.
#[derive(Default)]
#[repr(C)]
struct ColourMode {
    header: DISPLAYCONFIG_DEVICE_INFO_HEADER,
    flags: u32,
    encoding: u32,
    bits_per_channel: u32,
    active_mode: u32,
}

pub struct Display {
    /// The HMONITOR.
    pub handle: usize,
    /// Such as `\\.\DISPLAY1`.
    pub device: String,
    /// Left, top, right and bottom. Negative to the left of, or above, the primary monitor.
    pub edges: [i32; 4],
    pub dpi: u32,
    pub primary: bool,
}

fn from_wide(wide: &[u16]) -> String {
    String::from_utf16_lossy(wide.split(|&unit| unit == 0).next().unwrap_or_default())
}

pub fn displays() -> Vec<Display> {
    unsafe extern "system" fn collect(monitor: HMONITOR, _: HDC, _: *mut RECT, handles: LPARAM) -> BOOL {
        // SAFETY: `displays` passes its vector, and does not touch it until the enumeration has returned.
        unsafe { &mut *(handles as *mut Vec<HMONITOR>) }.push(monitor);
        1
    }
    let _physical = PhysicalPixels::enter();
    let mut handles = Vec::<HMONITOR>::new();
    // SAFETY: the callback runs on this thread, before the call returns.
    unsafe { EnumDisplayMonitors(ptr::null_mut(), ptr::null(), Some(collect), &raw mut handles as LPARAM) };
    handles.into_iter().filter_map(describe).collect()
}

/// `None` if the monitor has just been unplugged.
fn describe(handle: HMONITOR) -> Option<Display> {
    let mut info = MONITORINFOEXW::default();
    let mut dpi = 96;
    let mut dpi_y = 96;
    info.monitorInfo.cbSize = size_of::<MONITORINFOEXW>() as u32;
    // SAFETY: `info` states its own size, and the system checks the handle.
    let is_known = unsafe {
        GetDpiForMonitor(handle, MDT_EFFECTIVE_DPI, &mut dpi, &mut dpi_y);
        GetMonitorInfoW(handle, (&raw mut info).cast()) != 0
    };
    let RECT { left, top, right, bottom } = info.monitorInfo.rcMonitor;
    let primary = info.monitorInfo.dwFlags & MONITORINFOF_PRIMARY != 0;
    is_known.then(|| Display {
        handle: handle as usize,
        device: from_wide(&info.szDevice),
        edges: [left, top, right, bottom],
        dpi,
        primary,
    })
}

/// For a monitor that shows HDR: the level of the desktop's white, in thousandths of 80 nits.
pub fn hdr_white(device: &str) -> Option<u32> {
    let mut path_count = 0;
    let mut mode_count = 0;
    // SAFETY: the vectors are as long as the counts say, and each packet is of the type that its request stands for.
    unsafe {
        GetDisplayConfigBufferSizes(QDC_ONLY_ACTIVE_PATHS, &mut path_count, &mut mode_count);
        let mut paths = vec![DISPLAYCONFIG_PATH_INFO::default(); path_count as usize];
        let mut modes = vec![DISPLAYCONFIG_MODE_INFO::default(); mode_count as usize];
        if QueryDisplayConfig(
            QDC_ONLY_ACTIVE_PATHS,
            &mut path_count,
            paths.as_mut_ptr(),
            &mut mode_count,
            modes.as_mut_ptr(),
            ptr::null_mut(),
        ) != 0
        {
            return None;
        }
        let is_device = |path: &&DISPLAYCONFIG_PATH_INFO| {
            device_info::<DISPLAYCONFIG_SOURCE_DEVICE_NAME>(
                DISPLAYCONFIG_DEVICE_INFO_GET_SOURCE_NAME,
                path.sourceInfo.adapterId,
                path.sourceInfo.id,
            )
            .is_some_and(|name| from_wide(&name.viewGdiDeviceName) == device)
        };
        let target = paths.iter().take(path_count as usize).find(is_device)?.targetInfo;
        let colour: DISPLAYCONFIG_GET_ADVANCED_COLOR_INFO =
            device_info(DISPLAYCONFIG_DEVICE_INFO_GET_ADVANCED_COLOR_INFO, target.adapterId, target.id)?;
        let white: DISPLAYCONFIG_SDR_WHITE_LEVEL =
            device_info(DISPLAYCONFIG_DEVICE_INFO_GET_SDR_WHITE_LEVEL, target.adapterId, target.id)?;
        let is_hdr = match device_info::<ColourMode>(GET_COLOUR_MODE, target.adapterId, target.id) {
            Some(mode) => mode.active_mode == MODE_HDR,
            None => colour.Anonymous.value & (ADVANCED_COLOUR_IS_ON | WIDE_COLOUR_IS_ENFORCED) == ADVANCED_COLOUR_IS_ON,
        };
        Some(white.SDRWhiteLevel).filter(|&level| level > 0 && is_hdr)
    }
}

/// # Safety
/// `Packet` must be the structure for `request`. All such structures start with the header.
unsafe fn device_info<Packet: Default>(
    request: DISPLAYCONFIG_DEVICE_INFO_TYPE,
    adapter: LUID,
    id: u32,
) -> Option<Packet> {
    let mut packet = Packet::default();
    let header = (&raw mut packet).cast::<DISPLAYCONFIG_DEVICE_INFO_HEADER>();
    // SAFETY: the caller vouches for the header, which states the whole packet's size.
    let status = unsafe {
        header.write(DISPLAYCONFIG_DEVICE_INFO_HEADER {
            r#type: request,
            size: size_of::<Packet>() as u32,
            adapterId: adapter,
            id,
        });
        DisplayConfigGetDeviceInfo(header)
    };
    (status == 0).then_some(packet)
}
