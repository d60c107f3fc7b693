//! A ScreenCaptureKit stream, of one display's frames or of the system's sound.

use std::{sync::mpsc, time::Duration};

use block2::RcBlock;
use dispatch2::{DispatchQueue, DispatchRetained};
use objc2::{
    AnyThread, DefinedClass, define_class, msg_send,
    rc::{Retained, autoreleasepool},
    runtime::ProtocolObject,
    sel,
};
use objc2_core_graphics::kCGColorSpaceSRGB;
use objc2_core_media::{CMSampleBuffer, CMTime};
use objc2_core_video::kCVPixelFormatType_32BGRA;
use objc2_foundation::{NSArray, NSError, NSObject, NSObjectProtocol};
use objc2_screen_capture_kit::{
    SCContentFilter, SCDisplay, SCShareableContent, SCStream, SCStreamConfiguration, SCStreamDelegate,
    SCStreamErrorCode, SCStreamOutput, SCStreamOutputType,
};

use super::{SAMPLE_RATE, Sample, sample, sound};

const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_FRAME_RATE: i32 = 60;

type Handler = block2::DynBlock<dyn Fn(*mut NSError)>;

/// The methods are called on the system's threads.
pub trait Receiver: Send + Sync {
    fn frame(&self, _sample: Sample<'_>) {}

    /// Takes the left and the right channel.
    fn sound(&self, _channels: [Vec<f32>; 2]) {}

    fn stopped(&self, cause: String, by_user: bool);
}

define_class!(
    // SAFETY: NSObject may be subclassed freely, and this has no `Drop`. Without a name of ours, it gets a unique one.
    #[unsafe(super(NSObject))]
    #[ivars = Box<dyn Receiver>]
    struct Output;

    // SAFETY: NSObject has its methods.
    unsafe impl NSObjectProtocol for Output {}

    // SAFETY: the signature is the protocol's.
    unsafe impl SCStreamOutput for Output {
        #[unsafe(method(stream:didOutputSampleBuffer:ofType:))]
        fn did_output(&self, _: &SCStream, buffer: &CMSampleBuffer, kind: SCStreamOutputType) {
            if kind == SCStreamOutputType::Screen {
                autoreleasepool(|_| sample::read(buffer, |sample| self.ivars().frame(sample)));
            } else if let Some(channels) = sound::read(buffer) {
                self.ivars().sound(channels);
            } else {
                self.ivars().stopped("its sound is in an unknown format".into(), false);
            }
        }
    }

    // SAFETY: the signature is the protocol's.
    unsafe impl SCStreamDelegate for Output {
        #[unsafe(method(stream:didStopWithError:))]
        fn did_stop(&self, _: &SCStream, error: &NSError) {
            self.ivars().stopped(error.localizedDescription().to_string(), error.code() == SCStreamErrorCode::UserStopped.0);
        }
    }
);

/// Dropping the stream stops the frames.
pub struct Stream {
    stream: Retained<SCStream>,
    /// The stream holds this only weakly.
    _output: Retained<Output>,
    _queue: DispatchRetained<DispatchQueue>,
}

struct Content(Retained<SCShareableContent>);

// SAFETY: the content is an immutable snapshot, and the framework itself hands it over on any thread.
unsafe impl Send for Content {}

/// # Safety
/// `error` must be null or alive.
unsafe fn error_text(error: *mut NSError) -> Option<String> {
    // SAFETY: the caller guarantees that `error` is null or alive.
    unsafe { error.as_ref() }.map(|error| error.localizedDescription().to_string())
}

fn timed_out(_: mpsc::RecvTimeoutError) -> String {
    "ScreenCaptureKit does not answer".into()
}

fn shareable_content() -> Result<Retained<SCShareableContent>, String> {
    let (sender, replies) = mpsc::channel();
    let handler = RcBlock::new(move |content: *mut SCShareableContent, error: *mut NSError| {
        // SAFETY: each is null, or alive during the call.
        _ = sender.send(unsafe {
            Retained::retain(content).map(Content).ok_or_else(|| error_text(error).unwrap_or_default())
        });
    });
    // SAFETY: the framework copies the block, which may run on any thread.
    unsafe { SCShareableContent::getShareableContentWithCompletionHandler(&handler) };
    replies.recv_timeout(REPLY_TIMEOUT).map_err(timed_out)?.map(|content| content.0)
}

/// Waits for a call that takes a completion handler.
fn complete(call: impl FnOnce(&Handler)) -> Result<(), String> {
    let (sender, replies) = mpsc::channel();
    // SAFETY: the error is null, or alive during the call.
    call(&RcBlock::new(move |error: *mut NSError| _ = sender.send(unsafe { error_text(error) })));
    match replies.recv_timeout(REPLY_TIMEOUT).map_err(timed_out)? {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

impl Stream {
    /// Captures in sRGB, without the cursor. The size is in pixels, and must be set: the default is not the display's.
    pub fn start(display: u32, width: usize, height: usize, receiver: Box<dyn Receiver>) -> Result<Self, String> {
        // SAFETY: every object is alive and of the class that its call takes.
        autoreleasepool(|_| unsafe {
            let display = shareable_content()?
                .displays()
                .iter()
                .find(|candidate| candidate.displayID() == display)
                .ok_or("the display has gone")?;
            let settings = SCStreamConfiguration::new();
            settings.setWidth(width);
            settings.setHeight(height);
            settings.setPixelFormat(kCVPixelFormatType_32BGRA);
            settings.setColorSpaceName(kCGColorSpaceSRGB);
            settings.setShowsCursor(false);
            settings.setMinimumFrameInterval(CMTime::new(1, MAX_FRAME_RATE));
            Self::open(&display, &settings, &[SCStreamOutputType::Screen], receiver)
        })
    }

    /// Captures what all programs play, in stereo. A stream always has frames too, so these are as few and small as can be.
    pub fn start_sound(receiver: Box<dyn Receiver>) -> Result<Self, String> {
        // SAFETY: every object is alive and of the class that its call takes, and the setters for sound exist.
        autoreleasepool(|_| unsafe {
            let settings = SCStreamConfiguration::new();
            if !settings.respondsToSelector(sel!(setCapturesAudio:)) {
                return Err("this release of macOS is too old".into());
            }
            settings.setCapturesAudio(true);
            settings.setSampleRate(SAMPLE_RATE as isize);
            settings.setChannelCount(2);
            settings.setWidth(2);
            settings.setHeight(2);
            settings.setMinimumFrameInterval(CMTime::new(1, 1));
            let display = shareable_content()?.displays().firstObject().ok_or("there is no display")?;
            Self::open(&display, &settings, &[SCStreamOutputType::Screen, SCStreamOutputType::Audio], receiver)
        })
    }

    fn open(
        display: &SCDisplay,
        settings: &SCStreamConfiguration,
        outputs: &[SCStreamOutputType],
        receiver: Box<dyn Receiver>,
    ) -> Result<Self, String> {
        // SAFETY: every object is alive and of the class that its call takes, and the receiver may be called on any
        // thread.
        unsafe {
            // An empty list of windows, rather than of programs, is known to give no frames on some releases.
            let filter = SCContentFilter::initWithDisplay_excludingApplications_exceptingWindows(
                SCContentFilter::alloc(),
                display,
                &NSArray::new(),
                &NSArray::new(),
            );
            let output: Retained<Output> = msg_send![super(Output::alloc().set_ivars(receiver)), init];
            let stream = SCStream::initWithFilter_configuration_delegate(
                SCStream::alloc(),
                &filter,
                settings,
                Some(ProtocolObject::from_ref(&*output)),
            );
            let queue = DispatchQueue::new("framewire.capture", None);
            for &kind in outputs {
                stream
                    .addStreamOutput_type_sampleHandlerQueue_error(
                        ProtocolObject::from_ref(&*output),
                        kind,
                        Some(&queue),
                    )
                    .map_err(|error| error.localizedDescription().to_string())?;
            }
            let this = Self { stream, _output: output, _queue: queue };
            complete(|handler| this.stream.startCaptureWithCompletionHandler(Some(handler))).map(|()| this)
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the framework copies the block. Stopping a stream that has stopped is only an error.
        let stop = |handler: &Handler| unsafe { self.stream.stopCaptureWithCompletionHandler(Some(handler)) };
        _ = autoreleasepool(|_| complete(stop));
    }
}
