//! Reads parts of a Direct3D texture through one staging texture. Creating one for each read grows the kernel's pool.

use std::slice;

use windows::{
    Win32::{
        Foundation::E_INVALIDARG,
        Graphics::Direct3D11::{
            D3D11_BOX, D3D11_CPU_ACCESS_READ, D3D11_MAP_READ, D3D11_MAPPED_SUBRESOURCE, D3D11_TEXTURE2D_DESC,
            D3D11_USAGE_STAGING, ID3D11Texture2D,
        },
    },
    core::Result,
};

#[derive(Default)]
pub struct Readback {
    staging: Option<(ID3D11Texture2D, D3D11_TEXTURE2D_DESC)>,
}

impl Readback {
    /// Fetches `areas`, each as left, top, right and bottom, and passes `read` the rows of the whole texture and their
    /// stride. Outside the areas, the rows hold earlier pixels. No other thread may use the device's context meanwhile.
    pub fn read<T>(
        &mut self,
        texture: &ID3D11Texture2D,
        areas: impl Iterator<Item = [u32; 4]>,
        read: impl FnOnce(&[u8], usize) -> T,
    ) -> Result<T> {
        let mut source = D3D11_TEXTURE2D_DESC::default();
        // SAFETY: the texture is alive, and the call fills in the description.
        let device = unsafe {
            texture.GetDesc(&mut source);
            texture.GetDevice()?
        };
        let wanted = D3D11_TEXTURE2D_DESC {
            Usage: D3D11_USAGE_STAGING,
            BindFlags: 0,
            CPUAccessFlags: D3D11_CPU_ACCESS_READ.0 as u32,
            MiscFlags: 0,
            ..source
        };
        let staging = match self.staging.take().filter(|(_, description)| *description == wanted) {
            Some((staging, _)) => staging,
            None => {
                let mut staging = None;
                // SAFETY: the description is valid for the call, which writes the new texture to `staging`.
                unsafe { device.CreateTexture2D(&wanted, None, Some(&mut staging))? };
                staging.ok_or(E_INVALIDARG)?
            }
        };
        let (staging, _) = &*self.staging.insert((staging, wanted));
        let mut mapped = D3D11_MAPPED_SUBRESOURCE::default();
        // SAFETY: both textures have one size and format, and each box is cut to that size. The mapping has `RowPitch`
        // bytes for each row, and is not borrowed past `Unmap`.
        unsafe {
            let context = device.GetImmediateContext()?;
            for [left, top, right, bottom] in areas {
                let [right, bottom] = [right.min(source.Width), bottom.min(source.Height)];
                if left < right && top < bottom {
                    let area = D3D11_BOX { left, top, front: 0, right, bottom, back: 1 };
                    context.CopySubresourceRegion(staging, 0, left, top, 0, texture, 0, Some(&area));
                }
            }
            context.Map(staging, 0, D3D11_MAP_READ, 0, Some(&mut mapped))?;
            let stride = mapped.RowPitch as usize;
            let result = read(slice::from_raw_parts(mapped.pData.cast(), stride * source.Height as usize), stride);
            context.Unmap(staging, 0);
            Ok(result)
        }
    }
}
