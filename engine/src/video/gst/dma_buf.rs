//! Reads DMA-BUF through GStreamer's OpenGL elements. They state the layouts that they import from GStreamer 1.24 on.

use framewire_capture::{
    frame::{Frame, PixelLayout},
    wayland::{DmaBuf, DmaBufFormat, DmaBufImporter},
};
use framewire_codec::Size;
use gstreamer::{self as gst, prelude::*};
use gstreamer_video::{VideoFormat, VideoFrameExt, VideoFrameFlags, VideoFrameRef, VideoInfo, VideoMeta};

use super::pipeline::{self, NOMINAL_FPS, Pipeline};

const DMA_BUF_FEATURE: &str = "memory:DMABuf";
const LINEAR: u64 = 0;

struct GlImporter {
    formats: Vec<DmaBufFormat>,
    /// With the caps that it takes.
    running: Option<(gst::Caps, Pipeline)>,
    contexts: Vec<gst::Context>,
}

pub(crate) fn open_importer() -> Option<Box<dyn DmaBufImporter>> {
    super::init().ok()?;
    if gst::version() < (1, 24, 0, 0) {
        return None;
    }
    let any_buffer = gst::Caps::builder("video/x-raw").features([DMA_BUF_FEATURE]).build();
    let (probe, upload) =
        start(None, &[]).inspect_err(|cause| tracing::debug!("DMA-BUF is not offered: {cause}")).ok()?;
    let formats = importable_formats(&upload.static_pad("sink")?.query_caps(Some(&any_buffer)));
    (!formats.is_empty()).then(|| Box::new(GlImporter { formats, running: None, contexts: probe.contexts() }) as _)
}

/// Returns the pipeline and its first element.
fn start(input: Option<&gst::Caps>, contexts: &[gst::Context]) -> Result<(Pipeline, gst::Element), String> {
    let names = ["glupload", "glcolorconvert", "gldownload"];
    let elements = names.into_iter().map(|name| pipeline::element(name, "")).collect::<Result<Vec<_>, _>>()?;
    for context in contexts {
        elements[0].set_context(context);
    }
    let output = gst::Caps::builder("video/x-raw").field("format", "RGBA").build();
    Ok((Pipeline::start(input, &elements, &output)?, elements[0].clone()))
}

/// Reads `drm-format` fields, whose values are like `XR24` and `XR24:0x0100000000000002`.
fn importable_formats(caps: &gst::Caps) -> Vec<DmaBufFormat> {
    let names = caps.iter().filter_map(|fields| fields.value("drm-format").ok()).flat_map(|value| {
        let list = value.get::<gst::List>().map_or_else(|_| vec![value.clone()], |list| list.to_vec());
        list.into_iter().filter_map(|name| name.get::<String>().ok())
    });
    let mut formats = Vec::<DmaBufFormat>::new();
    for name in names {
        let (fourcc, modifier) = name.split_once(":0x").unwrap_or((&name, "0"));
        let (Ok(fourcc), Ok(modifier)) = (<[u8; 4]>::try_from(fourcc.as_bytes()), u64::from_str_radix(modifier, 16))
        else {
            continue;
        };
        match formats.iter_mut().find(|format| format.fourcc == fourcc) {
            Some(format) if format.modifiers.contains(&modifier) => {}
            Some(format) => format.modifiers.push(modifier),
            None => formats.push(DmaBufFormat { fourcc, modifiers: vec![modifier] }),
        }
    }
    formats
}

fn input_caps(&DmaBuf { size: Size { width, height }, fourcc, modifier, .. }: &DmaBuf) -> gst::Caps {
    let fourcc = String::from_utf8_lossy(&fourcc);
    let name = if modifier == LINEAR { fourcc.into_owned() } else { format!("{fourcc}:{modifier:#018x}") };
    let caps = gst::Caps::builder("video/x-raw").features([DMA_BUF_FEATURE]).field("format", "DMA_DRM");
    let caps = caps.field("drm-format", name).field("framerate", gst::Fraction::new(NOMINAL_FPS as i32, 1));
    caps.field("width", width as i32).field("height", height as i32).build()
}

/// The buffer stays on the GPU, so a hardware encoder could take it as well.
fn wrap(source: &DmaBuf) -> Result<gst::Buffer, Box<dyn std::error::Error>> {
    // A further plane holds a vendor's compression state, which a video frame's metadata cannot describe.
    let [plane] = source.planes[..] else { return Err(format!("it has {} planes", source.planes.len()).into()) };
    let mut buffer = gst::Buffer::new();
    buffer.make_mut().append_memory(framewire_sys_gstreamer::dma_buf_memory(plane.descriptor)?);
    let Size { width, height } = source.size;
    let format = if source.fourcc == *b"AR24" { VideoFormat::Bgra } else { VideoFormat::Bgrx };
    let offsets = [plane.offset as usize];
    VideoMeta::add_full(buffer.make_mut(), VideoFrameFlags::empty(), format, width, height, &offsets, &[plane.stride])?;
    Ok(buffer)
}

impl DmaBufImporter for GlImporter {
    fn formats(&self) -> &[DmaBufFormat] {
        &self.formats
    }

    fn import(&mut self, source: &DmaBuf, read: &mut dyn FnMut(Frame<'_>)) -> Result<(), String> {
        let caps = input_caps(source);
        let (_, pipeline) = match self.running.take().filter(|(running, _)| *running == caps) {
            Some(running) => self.running.insert(running),
            None => self.running.insert((caps.clone(), start(Some(&caps), &self.contexts)?.0)),
        };
        let sample = pipeline.process(wrap(source).map_err(|error| error.to_string())?)?.ok_or("it was dropped")?;
        let info = sample.caps().and_then(|caps| VideoInfo::from_caps(caps).ok()).ok_or("it has no caps")?;
        let buffer = sample.buffer().ok_or("it has no pixels")?;
        let mapped = VideoFrameRef::from_buffer_ref_readable(buffer, &info).map_err(|error| error.to_string())?;
        let bytes = mapped.plane_data(0).map_err(|error| error.to_string())?;
        let frame = Frame::new(bytes, mapped.plane_stride()[0] as usize, PixelLayout::Rgbx, source.size.rect());
        read(frame.ok_or("it is too small")?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_read_from_caps_and_written_back_as_they_came() {
        gst::init().unwrap();
        let caps = r#"video/x-raw(memory:DMABuf), drm-format={ XR24, "XR24:0x0100000000000002", AR24 };
            video/x-raw(memory:DMABuf), drm-format=XR24; video/x-raw(memory:DMABuf), format=DMA_DRM"#;
        let tiled = 0x0100_0000_0000_0002;
        assert_eq!(
            importable_formats(&caps.parse().unwrap()),
            [
                DmaBufFormat { fourcc: *b"XR24", modifiers: vec![LINEAR, tiled] },
                DmaBufFormat { fourcc: *b"AR24", modifiers: vec![LINEAR] }
            ]
        );
        for (modifier, name) in [(LINEAR, "XR24"), (tiled, "XR24:0x0100000000000002")] {
            let caps = input_caps(&DmaBuf { size: Size::new(4, 4), fourcc: *b"XR24", modifier, planes: Vec::new() });
            assert_eq!(caps.structure(0).unwrap().get("drm-format"), Ok(name));
        }
    }
}
