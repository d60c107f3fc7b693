//! The signal that cancels a call.

use futures_util::future::{BoxFuture, FutureExt, Shared};

#[derive(Clone)]
pub(crate) struct Cancellation(Shared<BoxFuture<'static, ()>>);

impl Cancellation {
    pub(crate) fn never() -> Self {
        Self::on(std::future::pending())
    }

    pub(crate) fn on(signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(signal.boxed().shared())
    }

    pub(crate) async fn cancelled(&self) {
        self.0.clone().await;
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled().now_or_never().is_some()
    }
}
