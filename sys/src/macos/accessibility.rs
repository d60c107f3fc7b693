//! The attributes of other programs' controls.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ptr::{self, NonNull},
};

use objc2_application_services::{AXError, AXIsProcessTrusted, AXUIElement, AXValue, AXValueType};
use objc2_core_foundation::{CFArray, CFBoolean, CFNumber, CFRetained, CFString, CFType, ConcreteType};

/// How long a program may take to answer.
const TIMEOUT_SECONDS: f32 = 1.5;

/// Each getter gives `None` for an attribute that is missing, or of another type.
pub struct UiElement(CFRetained<AXUIElement>);

impl UiElement {
    /// The element that knows what has the focus. `None` without the Accessibility permission.
    pub fn system() -> Option<Self> {
        // SAFETY: these take no pointers. On this element, the timeout applies to all others.
        unsafe {
            let system = AXIsProcessTrusted().then(|| AXUIElement::new_system_wide())?;
            system.set_messaging_timeout(TIMEOUT_SECONDS);
            Some(Self(system))
        }
    }

    /// The same for each reference to one control.
    pub fn key(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.0)
    }

    fn get<T: ConcreteType>(&self, attribute: &str) -> Option<CFRetained<T>> {
        let mut value: *const CFType = ptr::null();
        // SAFETY: the call writes only the pointer.
        let status = unsafe { self.0.copy_attribute_value(&CFString::from_str(attribute), NonNull::from(&mut value)) };
        let value = NonNull::new(value.cast_mut()).filter(|_| status == AXError::Success)?;
        // SAFETY: the caller of a Copy function owns its result.
        unsafe { CFRetained::from_raw(value) }.downcast().ok()
    }

    pub fn text(&self, attribute: &str) -> Option<String> {
        Some(self.get::<CFString>(attribute)?.to_string())
    }

    pub fn number(&self, attribute: &str) -> Option<f64> {
        self.get::<CFNumber>(attribute)?.as_f64()
    }

    pub fn flag(&self, attribute: &str) -> Option<bool> {
        Some(self.get::<CFBoolean>(attribute)?.as_bool())
    }

    pub fn element(&self, attribute: &str) -> Option<Self> {
        self.get(attribute).map(Self)
    }

    pub fn elements(&self, attribute: &str) -> Option<Vec<Self>> {
        // SAFETY: an attribute's array holds Core Foundation objects, whose type is checked below.
        let array = unsafe { CFRetained::cast_unchecked::<CFArray<CFType>>(self.get::<CFArray>(attribute)?) };
        Some(array.iter().filter_map(|item| item.downcast().ok()).map(Self).collect())
    }

    /// The top left corner and the size, in points from the main display's corner.
    pub fn frame(&self) -> Option<[[f64; 2]; 2]> {
        let pair = |attribute, kind| {
            let mut pair = [0.0; 2];
            // SAFETY: a CGPoint and a CGSize are each two doubles, and nothing is written for a value of another kind.
            unsafe { self.get::<AXValue>(attribute)?.value(kind, NonNull::from(&mut pair).cast()) }.then_some(pair)
        };
        Some([pair("AXPosition", AXValueType::CGPoint)?, pair("AXSize", AXValueType::CGSize)?])
    }
}
