//! Converting and comparing pictures.

use framewire_engine::{Picture, Size, View};
use framewire_rig::{XServer, wait_for};
use framewire_scenes::differing_pixels;

pub(crate) fn from_png(bytes: &[u8]) -> Picture {
    let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut samples).unwrap();
    let mut picture = Picture::new(Size::new(frame.width, frame.height));
    for (pixel, rgb) in
        picture.rows_mut(picture.size().rect()).flatten().zip(samples.chunks(frame.color_type.samples()))
    {
        *pixel = u32::from_be_bytes([0, rgb[0], rgb[1], rgb[2]]);
    }
    picture
}

pub(crate) fn to_png(picture: View<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, picture.size().width, picture.size().height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().unwrap().write_image_data(&picture.to_rgb()).unwrap();
    bytes
}

pub(crate) fn owned(view: View<'_>) -> Picture {
    let mut picture = Picture::new(view.size());
    picture.paste(view, 0, 0);
    picture
}

#[track_caller]
pub(crate) fn assert_same(seen: &Picture, expected: &Picture) {
    assert_eq!(seen.size(), expected.size());
    assert_eq!(differing_pixels(seen.view(), expected.view()), 0);
}

/// Takes an exact picture while the screen is at rest, and compares it with the server's own pixels.
#[track_caller]
pub(crate) fn assert_exact(server: &XServer, mut exact_picture: impl FnMut() -> Picture) {
    let (reference, seen) = wait_for("the screen to rest", || {
        let before = server.pixels();
        let seen = exact_picture();
        (differing_pixels(before.view(), server.pixels().view()) == 0).then_some((before, seen))
    });
    assert_eq!(differing_pixels(reference.view(), seen.view()), 0);
}
