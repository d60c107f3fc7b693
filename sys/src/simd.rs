//! Choosing an instruction set at run time.

/// An instruction set that this processor supports. A value of this type proves that the set's kernels may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(pub(crate) Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Sse2,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Simd {
    /// The scalar implementation, which the others are tested against.
    pub const SCALAR: Self = Self(Level::Scalar);

    /// The fastest set on this processor.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::SCALAR)
    }

    /// Every set on this processor, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            Some(Level::Scalar),
            #[cfg(target_arch = "x86_64")]
            Some(Level::Sse2),
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx2").then_some(Level::Avx2),
            #[cfg(target_arch = "aarch64")]
            std::arch::is_aarch64_feature_detected!("neon").then_some(Level::Neon),
        ]
        .into_iter()
        .flatten()
        .map(Self)
    }

    /// The set's usual name.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Level::Sse2 => "SSE2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "NEON",
        }
    }
}

/// Defines methods of [`Simd`] whose plain loops the compiler vectorises twice: for the target's baseline (SSE2 or
/// NEON), and for AVX2.
macro_rules! vectorised {
    ($($(#[$doc:meta])* pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {
        impl $crate::Simd {$(
            $(#[$doc])*
            pub fn $name(self, $($argument: $type),*) $(-> $result)? {
                #[inline(always)]
                fn plain($($argument: $type),*) $(-> $result)? $body

                #[cfg(target_arch = "x86_64")]
                if self.0 == $crate::simd::Level::Avx2 {
                    #[target_feature(enable = "avx2")]
                    fn with_avx2($($argument: $type),*) $(-> $result)? {
                        plain($($argument),*)
                    }
                    // SAFETY: `Level::Avx2` is made only where AVX2 was detected.
                    return unsafe { with_avx2($($argument),*) };
                }
                plain($($argument),*)
            }
        )*}
    };
}
pub(crate) use vectorised;
