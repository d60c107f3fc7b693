//! Negotiates PipeWire's buffer parameters, and reads frames and metadata from the buffers.

use std::io::Cursor;

use framewire_codec::{Rect, Size};
use libspa::{
    buffer::{
        ChunkFlags, Data, DataType,
        meta::{
            MetaBitmap, MetaCursor, MetaHeader, MetaHeaderFlags, MetaRegion, MetaVideoDamage, MetaVideoTransform,
            Metadata,
        },
    },
    param::{
        ParamType,
        format::{FormatProperties, MediaSubtype, MediaType},
        video::{VideoFormat, VideoInfoRaw},
    },
    pod::{
        ChoiceValue, Object, Pod, Property, PropertyFlags, Value, deserialize::PodDeserializer, object, property,
        serialize::PodSerializer,
    },
    sys,
    utils::{Choice, ChoiceEnum, ChoiceFlags, Fraction, Id, Rectangle, SpaTypes},
};
use pipewire::buffer::Buffer;

use super::dma_buf::{DmaBuf, DmaBufFormat, Plane};
use crate::{
    Change, Transform,
    frame::{Frame, PixelLayout},
    support::{cursor::unpremultiply, damage::covering},
};

/// Each buffer is returned at once, so few are needed. Mutter would otherwise allocate 16, each of a whole monitor.
const MAX_BUFFERS: i32 = 8;
const MAX_DAMAGE_RECTS: usize = 32;
const MAX_CURSOR_SIDE: u32 = 1024;

/// In order of preference. The wlroots portals offer only the monitor's own format.
const FORMATS: [(VideoFormat, PixelLayout<'_>); 18] = [
    (VideoFormat::BGRx, PixelLayout::Bgrx),
    (VideoFormat::BGRA, PixelLayout::Bgrx),
    (VideoFormat::RGBx, PixelLayout::Rgbx),
    (VideoFormat::RGBA, PixelLayout::Rgbx),
    (VideoFormat::xRGB, PixelLayout::Packed([8, 16, 24])),
    (VideoFormat::ARGB, PixelLayout::Packed([8, 16, 24])),
    (VideoFormat::xBGR, PixelLayout::Packed([24, 16, 8])),
    (VideoFormat::ABGR, PixelLayout::Packed([24, 16, 8])),
    (VideoFormat::RGB, PixelLayout::Rgb),
    (VideoFormat::BGR, PixelLayout::Bgr),
    (VideoFormat::xRGB_210LE, PixelLayout::Packed([22, 12, 2])),
    (VideoFormat::ARGB_210LE, PixelLayout::Packed([22, 12, 2])),
    (VideoFormat::xBGR_210LE, PixelLayout::Packed([2, 12, 22])),
    (VideoFormat::ABGR_210LE, PixelLayout::Packed([2, 12, 22])),
    (VideoFormat::RGBx_102LE, PixelLayout::Packed([24, 14, 4])),
    (VideoFormat::RGBA_102LE, PixelLayout::Packed([24, 14, 4])),
    (VideoFormat::BGRx_102LE, PixelLayout::Packed([4, 14, 24])),
    (VideoFormat::BGRA_102LE, PixelLayout::Packed([4, 14, 24])),
];

/// The formats in which Mutter offers DMA-BUF, with their DRM names.
const DRM_FORMATS: [(VideoFormat, [u8; 4]); 2] = [(VideoFormat::BGRx, *b"XR24"), (VideoFormat::BGRA, *b"AR24")];

#[derive(Clone, Copy)]
pub(super) struct Format {
    /// The size of a buffer, before its transform.
    pub(super) size: Size,
    layout: PixelLayout<'static>,
    /// For DMA-BUF, the DRM format and its modifier.
    drm: Option<([u8; 4], u64)>,
}

/// The modifier of a format. Only a format for DMA-BUF has one.
fn modifier(param: &Pod) -> Option<u64> {
    let (_, Value::Object(format)) = PodDeserializer::deserialize_any_from(param.as_bytes()).ok()? else { return None };
    let property =
        format.properties.iter().find(|property| property.key == FormatProperties::VideoModifier.as_raw())?;
    match property.value {
        // While there is still a choice, the compositor will make it, and announce the format again.
        Value::Long(modifier)
        | Value::Choice(ChoiceValue::Long(Choice(
            _,
            ChoiceEnum::None(modifier) | ChoiceEnum::Enum { default: modifier, .. },
        ))) => Some(modifier.cast_unsigned()),
        _ => None,
    }
}

impl Format {
    pub(super) fn parse(param: &Pod) -> Option<Self> {
        let mut info = VideoInfoRaw::new();
        info.parse(param).ok()?;
        let (_, layout) = FORMATS.into_iter().find(|(format, _)| *format == info.format())?;
        let fourcc = DRM_FORMATS.into_iter().find(|(format, _)| *format == info.format()).map(|(_, fourcc)| fourcc);
        Some(Self { size: Size::new(info.size().width, info.size().height), layout, drm: fourcc.zip(modifier(param)) })
    }
}

fn with_pods<T>(objects: impl IntoIterator<Item = Object>, use_params: impl FnOnce(&mut [&Pod]) -> T) -> T {
    let serialize = |object| PodSerializer::serialize(Cursor::new(Vec::new()), &Value::Object(object)).ok();
    let bytes: Vec<_> = objects.into_iter().filter_map(serialize).map(|(bytes, _)| bytes.into_inner()).collect();
    use_params(&mut bytes.iter().filter_map(|bytes| Pod::from_bytes(bytes)).collect::<Vec<_>>())
}

/// Offers DMA-BUF in the `importable` formats, and then memory buffers in all formats.
pub(super) fn with_formats<T>(importable: &[DmaBufFormat], use_params: impl FnOnce(&mut [&Pod]) -> T) -> T {
    let for_dma_buf = |DmaBufFormat { fourcc, modifiers }: &DmaBufFormat| {
        let (format, _) = DRM_FORMATS.into_iter().find(|(_, known)| known == fourcc)?;
        let alternatives: Vec<_> = modifiers.iter().map(|modifier| modifier.cast_signed()).collect();
        let choice = Choice(ChoiceFlags::empty(), ChoiceEnum::Enum { default: *alternatives.first()?, alternatives });
        let mut offer = format_offer(&[format]);
        offer.properties.push(Property {
            key: FormatProperties::VideoModifier.as_raw(),
            flags: PropertyFlags::MANDATORY | PropertyFlags::DONT_FIXATE,
            value: Value::Choice(ChoiceValue::Long(choice)),
        });
        Some(offer)
    };
    let for_memory = format_offer(&FORMATS.map(|(format, _)| format));
    with_pods(importable.iter().filter_map(for_dma_buf).chain([for_memory]), use_params)
}

fn format_offer(formats: &[VideoFormat]) -> Object {
    let square = |side| Rectangle { width: side, height: side };
    let hertz = |num| Fraction { num, denom: 1 };
    let alternatives: Vec<_> = formats.iter().map(|format| Id(format.as_raw())).collect();
    let layouts = Choice(ChoiceFlags::empty(), ChoiceEnum::Enum { default: alternatives[0], alternatives });
    object!(
        SpaTypes::ObjectParamFormat,
        ParamType::EnumFormat,
        property!(FormatProperties::MediaType, Id, MediaType::Video),
        property!(FormatProperties::MediaSubtype, Id, MediaSubtype::Raw),
        Property::new(FormatProperties::VideoFormat.as_raw(), Value::Choice(ChoiceValue::Id(layouts))),
        property!(FormatProperties::VideoSize, Choice, Range, Rectangle, square(1024), square(1), square(16384)),
        property!(FormatProperties::VideoFramerate, Choice, Range, Fraction, hertz(0), hertz(0), hertz(1000)),
    )
}

/// Requests the kind of buffer that `format` is for, with metadata for the header, the transform, the damage and the cursor.
pub(super) fn with_requirements<T>(format: Format, use_params: impl FnOnce(&mut [&Pod]) -> T) -> T {
    let choice = |choice| Value::Choice(ChoiceValue::Int(Choice(ChoiceFlags::empty(), choice)));
    // Each compositor has its own size for these, so they are asked for as ranges.
    let meta = |kind: u32, [min, default, max]: [usize; 3]| Object {
        type_: SpaTypes::ObjectParamMeta.as_raw(),
        id: ParamType::Meta.as_raw(),
        properties: vec![
            Property::new(sys::SPA_PARAM_META_type, Value::Id(Id(kind))),
            Property::new(
                sys::SPA_PARAM_META_size,
                choice(ChoiceEnum::Range { default: default as i32, min: min as i32, max: max as i32 }),
            ),
        ],
    };
    let kinds = if format.drm.is_some() {
        1 << sys::SPA_DATA_DmaBuf
    } else {
        1 << sys::SPA_DATA_MemFd | 1 << sys::SPA_DATA_MemPtr
    };
    let memory = Object {
        type_: SpaTypes::ObjectParamBuffers.as_raw(),
        id: ParamType::Buffers.as_raw(),
        properties: vec![
            Property::new(
                sys::SPA_PARAM_BUFFERS_buffers,
                choice(ChoiceEnum::Range { default: MAX_BUFFERS, min: 1, max: MAX_BUFFERS }),
            ),
            Property::new(
                sys::SPA_PARAM_BUFFERS_dataType,
                choice(ChoiceEnum::Flags { default: kinds, flags: Vec::new() }),
            ),
        ],
    };
    let pointer = |side: u32| size_of::<MetaCursor>() + size_of::<MetaBitmap>() + 4 * (side * side) as usize;
    let metas = [
        meta(MetaHeader::META_TYPE, [size_of::<MetaHeader>(); 3]),
        meta(MetaVideoTransform::META_TYPE, [size_of::<MetaVideoTransform>(); 3]),
        meta(
            MetaVideoDamage::META_TYPE,
            [1, MAX_DAMAGE_RECTS, MAX_DAMAGE_RECTS].map(|count| count * size_of::<MetaRegion>()),
        ),
        meta(MetaCursor::META_TYPE, [1, 256, MAX_CURSOR_SIDE].map(pointer)),
    ];
    with_pods([memory].into_iter().chain(metas), use_params)
}

pub(super) fn sequence(buffer: &Buffer<'_>) -> u64 {
    buffer.find_meta().map_or(0, MetaHeader::seq)
}

pub(super) fn transform(buffer: &Buffer<'_>) -> Transform {
    Transform::from_wayland(buffer.find_meta::<MetaVideoTransform>().map_or(0, |meta| meta.transform().as_raw()))
}

/// The upright damage. `None` if the compositor reports none.
pub(super) fn damage(buffer: &Buffer<'_>, format: Format) -> Option<Vec<Rect>> {
    let transform = transform(buffer);
    let rect = |region: &MetaRegion| {
        let at = region.position();
        let size = region.size();
        transform.to_upright(covering(at.x.into(), at.y.into(), size.width.into(), size.height.into()), format.size)
    };
    Some(buffer.find_meta::<MetaVideoDamage>()?.iter().map(rect).collect::<Vec<_>>()).filter(|rects| !rects.is_empty())
}

pub(super) enum Pixels<'a> {
    Memory(Frame<'a>),
    Gpu(DmaBuf),
}

/// `None` for a buffer that carries only the cursor.
pub(super) fn pixels<'a>(buffer: &'a mut Buffer<'_>, format: Format) -> Option<Pixels<'a>> {
    let is_corrupted =
        buffer.find_meta::<MetaHeader>().is_some_and(|header| header.flags().contains(MetaHeaderFlags::CORRUPTED));
    let datas = buffer.datas_mut();
    let chunk = datas.first()?.chunk();
    if is_corrupted || chunk.size() == 0 || chunk.flags().contains(ChunkFlags::CORRUPTED) {
        return None;
    }
    if let Some((fourcc, modifier)) = format.drm {
        let plane =
            |data: &Data| Plane { descriptor: data.fd(), offset: data.chunk().offset(), stride: data.chunk().stride() };
        let planes = datas.iter().filter(|data| data.type_() == DataType::DmaBuf).map(plane).collect();
        return Some(Pixels::Gpu(DmaBuf { size: format.size, fourcc, modifier, planes }));
    }
    let offset = chunk.offset() as usize;
    let stride = usize::try_from(chunk.stride()).ok()?;
    let stride = if stride == 0 { format.layout.bytes_per_pixel() * format.size.width as usize } else { stride };
    Frame::new(datas.first_mut()?.data()?.get(offset..)?, stride, format.layout, format.size.rect()).map(Pixels::Memory)
}

/// The cursor, in the stream's pixels. `shape` is present only when it has changed.
pub(super) struct Pointer {
    pub(super) x: i32,
    pub(super) y: i32,
    pub(super) shape: Option<Change>,
    /// The new shape is empty, which is how Mutter hides the cursor.
    pub(super) has_empty_shape: bool,
}

/// `None` if the cursor is hidden or on another monitor.
pub(super) fn pointer(buffer: &Buffer<'_>) -> Option<Pointer> {
    let cursor = buffer.find_meta::<MetaCursor>().filter(|cursor| cursor.is_valid())?;
    let has_empty_shape = cursor.bitmap().is_some_and(|bitmap| bitmap.bitmap_data().is_none_or(<[u8]>::is_empty));
    let shape = if has_empty_shape { None } else { shape(cursor) };
    Some(Pointer { x: cursor.position().x, y: cursor.position().y, shape, has_empty_shape })
}

fn shape(cursor: &MetaCursor) -> Option<Change> {
    let bitmap = cursor.bitmap()?;
    let order = match bitmap.format() {
        VideoFormat::RGBA => [0, 1, 2, 3],
        VideoFormat::BGRA => [2, 1, 0, 3],
        VideoFormat::ARGB => [1, 2, 3, 0],
        VideoFormat::ABGR => [3, 2, 1, 0],
        _ => return None,
    };
    let Rectangle { width, height } = bitmap.size();
    let stride = u32::try_from(bitmap.stride()).ok()?;
    if !(1..=MAX_CURSOR_SIDE).contains(&width)
        || height > MAX_CURSOR_SIDE
        || !(4 * width..=4 * MAX_CURSOR_SIDE).contains(&stride)
    {
        return None;
    }
    let pixels =
        bitmap.bitmap_data()?.chunks_exact(stride as usize).flat_map(|row| &row.as_chunks::<4>().0[..width as usize]);
    let rgba = pixels.flat_map(|pixel| unpremultiply(order.map(|at| pixel[at]))).collect();
    let [hot_x, hot_y] = [cursor.hotspot().x, cursor.hotspot().y].map(|at| at.max(0) as u32);
    Some(Change::PointerShape { size: Size::new(width, height), hot_x, hot_y, rgba })
}
