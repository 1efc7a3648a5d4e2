//! WebSocket frames as a server writes them.

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

pub fn write(opcode: OpCode, is_final: bool, payload: &[u8], out: &mut Vec<u8>) {
    let header = FrameHeader { opcode, is_final, ..FrameHeader::default() };
    header.format(payload.len() as u64, out).expect("writing to a Vec cannot fail");
    out.extend_from_slice(payload);
}

pub fn write_text(text: &str, out: &mut Vec<u8>) {
    write(OpCode::Data(Data::Text), true, text.as_bytes(), out);
}

pub fn pong() -> Vec<u8> {
    let mut frame = Vec::new();
    write(OpCode::Control(Control::Pong), true, &[], &mut frame);
    frame
}

/// The inverse of `write_text`, for any number of frames.
pub fn read_texts(mut frames: &[u8]) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut cursor = std::io::Cursor::new(frames);
        let (_, length) = FrameHeader::parse(&mut cursor).ok()??;
        let (payload, rest) = frames[cursor.position() as usize..].split_at_checked(length as usize)?;
        frames = rest;
        str::from_utf8(payload).ok()
    })
}
