//! A decoder for each JSON back end.

use tickwell::json::Backend;
use tickwell::market::Message;
use tickwell::pipeline::Decoder;

use super::inputs::Input;

pub struct Decoders([Decoder; 3]);

impl Decoders {
    pub fn new() -> Self {
        Self([Backend::Fastest, Backend::PortableCursor, Backend::Tape].map(|backend| {
            let mut decoder = Decoder::new(Vec::new(), 1);
            decoder.parser.backend = backend;
            decoder
        }))
    }

    pub fn assert_agree(&mut self, input: &Input) {
        let [fastest, portable, tape] = self.0.each_mut().map(|decoder| {
            let mut message = Message::default();
            decoder.decode(&input.line(), &mut message).unwrap();
            message
        });
        assert!(fastest == tape && portable == tape, "{:.2000}\n{fastest:?}\n{portable:?}\n{tape:?}", input.payload);
    }

    pub fn left_to_the_tape(&self) -> [u64; 2] {
        [self.0[0].parser.taped, self.0[1].parser.taped]
    }
}
