//! An encoder and a decoder back to back, on a clock that the caller moves.

use std::time::Duration;

use framewire_codec::{
    Decoder, EncodeContext, Encoder, OneThread, OptionalOps, Picture, Quality, Rect, UpdateStats, VideoDecoder,
    VideoEncoder, View,
};

use crate::Scene;

/// How many pixels differ in colour.
pub fn differing_pixels(a: View<'_>, b: View<'_>) -> usize {
    assert_eq!(a.size(), b.size());
    a.rows().zip(b.rows()).map(|(a, b)| a.iter().zip(b).filter(|(a, b)| (*a ^ *b) << 8 != 0).count()).sum()
}

/// In decibels, over R, G and B; infinite for equal pictures.
pub fn psnr(a: View<'_>, b: View<'_>) -> f64 {
    assert_eq!(a.size(), b.size());
    let squares: u64 = a.to_rgb().iter().zip(b.to_rgb()).map(|(a, b)| u64::from(a.abs_diff(b)).pow(2)).sum();
    10.0 * (255.0 * 255.0 * 3.0 * a.size().area() as f64 / squares as f64).log10()
}

pub struct Replay {
    pub screen: Picture,
    pub encoder: Encoder,
    pub decoder: Decoder,
    pub video: Option<Box<dyn VideoEncoder>>,
    pub quality: Quality,
    pub now: Duration,
    /// Every update so far.
    pub updates: Vec<(UpdateStats, Vec<u8>)>,
}

impl Replay {
    /// What a fast link gets.
    pub const QUALITY: Quality = Quality { jpeg: 90, exact_pixels: 40_000, ..Quality::EXACT };

    pub fn new(screen: Picture, video: Option<(Box<dyn VideoEncoder>, Box<dyn VideoDecoder + Send>)>) -> Self {
        let (video, video_decoder) = video.unzip();
        let encoder = Encoder::new(screen.size(), OptionalOps::ALL).unwrap();
        let decoder = Decoder::new(video_decoder).unwrap();
        Self { screen, encoder, decoder, video, quality: Self::QUALITY, now: Duration::ZERO, updates: Vec::new() }
    }

    /// Starts again, for a viewer that asks for no optional operation.
    pub fn without_optional_ops(self) -> Self {
        Self { encoder: Encoder::new(self.screen.size(), OptionalOps::NONE).unwrap(), ..self }
    }

    /// Starts on the scene's opening screen, already exact, with no update on record.
    pub fn opening(scene: &Scene, video: Option<(Box<dyn VideoEncoder>, Box<dyn VideoDecoder + Send>)>) -> Self {
        let mut replay = Self::new(scene.pictures[0].clone(), video);
        replay.send(scene.size().rect());
        replay.rest();
        replay.updates.clear();
        replay
    }

    /// Sends what changed in `damage`.
    pub fn send(&mut self, damage: Rect) -> Option<UpdateStats> {
        self.encoder.damage(damage);
        let video = self.video.as_mut().map(|video| &mut **video as &mut dyn VideoEncoder);
        let tools =
            EncodeContext { now: self.now, waited: Duration::ZERO, quality: self.quality, workers: &OneThread, video };
        let mut update = Vec::new();
        let summary = self.encoder.encode(self.screen.view(), tools, &mut update).unwrap();
        self.deliver(summary, update)
    }

    /// Sends one slice of what is due for refinement.
    pub fn refine(&mut self, pixels: usize) -> Option<UpdateStats> {
        let mut update = Vec::new();
        let summary = self.encoder.refine(self.now, pixels, self.quality.at_rest, &OneThread, &mut update).unwrap();
        self.deliver(summary, update)
    }

    /// Waits, refining, until the encoder holds the picture to be exact.
    pub fn rest(&mut self) {
        while let Some(due) = self.encoder.refine_at() {
            self.now = self.now.max(due);
            self.refine(1 << 18);
        }
        self.now += Duration::from_secs(1);
    }

    /// Plays every step, refining between them, and then rests.
    pub fn play(&mut self, scene: &Scene) {
        for step in &scene.steps {
            self.now += Duration::from_secs(1) / scene.rate;
            let damage = scene.paint(step, &mut self.screen);
            self.send(damage);
            self.refine(1 << 18);
        }
        self.rest();
    }

    pub fn wrong_pixels(&self) -> usize {
        differing_pixels(self.screen.view(), self.decoder.picture())
    }

    pub fn bytes(&self) -> usize {
        self.updates.iter().map(|(_, update)| update.len()).sum()
    }

    fn deliver(&mut self, summary: Option<UpdateStats>, update: Vec<u8>) -> Option<UpdateStats> {
        let summary = summary?;
        self.decoder.decode(&update).unwrap();
        self.updates.push((summary, update));
        Some(summary)
    }
}
