//! Reading one of ScreenCaptureKit's buffers of sound.

use std::ptr::NonNull;

use objc2_core_audio_types::{AudioBuffer, AudioBufferList, kAudioFormatFlagIsFloat, kAudioFormatFlagIsNonInterleaved};
use objc2_core_media::{CMAudioFormatDescriptionGetStreamBasicDescription, CMSampleBuffer};

pub const SAMPLE_RATE: u32 = 48_000;

/// An `AudioBufferList` ends in an array of variable length, which the bindings declare with one item.
#[repr(C)]
struct StereoBufferList {
    list: AudioBufferList,
    right: AudioBuffer,
}

/// Returns the left and the right channel. `None` unless they are planar floats at [`SAMPLE_RATE`], as was asked for.
pub(super) fn read(buffer: &CMSampleBuffer) -> Option<[Vec<f32>; 2]> {
    // SAFETY: the buffer is alive, and the description is null or lives as long as the format.
    let (format, frames) = unsafe {
        let format = buffer.format_description()?;
        (*CMAudioFormatDescriptionGetStreamBasicDescription(&format).as_ref()?, buffer.num_samples())
    };
    let flags = kAudioFormatFlagIsFloat | kAudioFormatFlagIsNonInterleaved;
    let layout = (format.mFormatFlags & flags, format.mBitsPerChannel, format.mChannelsPerFrame);
    if layout != (flags, 32, 2) || format.mSampleRate != f64::from(SAMPLE_RATE) {
        return None;
    }
    let mut channels = [(); 2].map(|()| vec![0.0f32; frames.max(0) as usize]);
    let [left, right] = channels.each_mut().map(|samples| AudioBuffer {
        mNumberChannels: 1,
        mDataByteSize: size_of_val(&samples[..]) as u32,
        mData: samples.as_mut_ptr().cast(),
    });
    let mut list = StereoBufferList { list: AudioBufferList { mNumberBuffers: 2, mBuffers: [left] }, right };
    // SAFETY: the list has the two buffers that it declares, and each has room for `frames` samples.
    let status =
        unsafe { buffer.copy_pcm_data_into_audio_buffer_list(0, frames as i32, NonNull::from(&mut list).cast()) };
    (status == 0 || frames == 0).then_some(channels)
}
