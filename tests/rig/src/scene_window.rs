//! An X11 window that scenes are painted in.

use framewire_codec::{Picture, Rect, Size};
use framewire_scenes::{Blit, Scene};
use x11rb::{
    COPY_DEPTH_FROM_PARENT, COPY_FROM_PARENT,
    connection::Connection,
    protocol::xproto::{ConnectionExt, CreateGCAux, CreateWindowAux, WindowClass},
    rust_connection::RustConnection,
    wrapper::ConnectionExt as _,
};

use crate::x_server::{XServer, put};

/// A window at the screen's origin, painted from a back buffer as toolkits do.
pub struct SceneWindow {
    x: RustConnection,
    window: u32,
    back: u32,
    gc: u32,
    pixmaps: Vec<u32>,
    size: Size,
}

impl SceneWindow {
    /// Shows the scene's opening screen.
    pub fn open(server: &XServer, scene: &Scene) -> Self {
        Self::open_at(server, scene, 0)
    }

    /// Like [`Self::open`], `left` pixels from the screen's left edge.
    pub fn open_at(server: &XServer, scene: &Scene, left: u32) -> Self {
        let x = x11rb::connect(Some(&server.display)).unwrap().0;
        let size = scene.size();
        let root = server.root();
        let [window, back, gc] = [(); 3].map(|()| x.generate_id().unwrap());
        let width = size.width as u16;
        let height = size.height as u16;
        let options = CreateWindowAux::new().override_redirect(1);
        x.create_window(
            COPY_DEPTH_FROM_PARENT,
            window,
            root,
            left as i16,
            0,
            width,
            height,
            0,
            WindowClass::INPUT_OUTPUT,
            COPY_FROM_PARENT,
            &options,
        )
        .unwrap();
        x.create_pixmap(24, back, root, width, height).unwrap();
        x.create_gc(gc, root, &CreateGCAux::new().graphics_exposures(0)).unwrap();
        x.map_window(window).unwrap();
        let mut opened = Self { x, window, back, gc, pixmaps: Vec::new(), size };
        opened.pixmaps = scene.pictures.iter().map(|picture| opened.upload(picture)).collect();
        opened.paint(&[Blit { picture: 0, from: size.rect(), to: size.rect() }], false);
        opened
    }

    fn upload(&self, picture: &Picture) -> u32 {
        let pixmap = self.x.generate_id().unwrap();
        let width = picture.size().width as u16;
        self.x.create_pixmap(24, pixmap, self.window, width, picture.size().height as u16).unwrap();
        put(&self.x, pixmap, picture.view(), 0, 0);
        pixmap
    }

    /// With `whole_screen`, the entire window is repainted, as under some compositors.
    pub fn paint(&self, step: &[Blit], whole_screen: bool) {
        let copy = |source, target, from: Rect, to: Rect| {
            let [from_x, from_y, x, y] = [from.x, from.y, to.x, to.y].map(|at| at as i16);
            self.x.copy_area(source, target, self.gc, from_x, from_y, x, y, to.width as u16, to.height as u16).unwrap();
        };
        for blit in step {
            copy(self.pixmaps[blit.picture], self.back, blit.from, blit.to);
        }
        let damage = if whole_screen { self.size.rect() } else { Blit::bounds(step) };
        copy(self.back, self.window, damage, damage);
        self.x.sync().unwrap();
    }
}
