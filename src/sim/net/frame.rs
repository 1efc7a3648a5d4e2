//! WebSocket frames as a server writes them.

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Data, OpCode};

pub fn write(opcode: OpCode, is_final: bool, payload: &[u8], out: &mut Vec<u8>) {
    let header = FrameHeader { opcode, is_final, ..FrameHeader::default() };
    header.format(payload.len() as u64, out).expect("writing to a Vec cannot fail");
    out.extend_from_slice(payload);
}

pub fn write_text(text: &str, out: &mut Vec<u8>) {
    write(OpCode::Data(Data::Text), true, text.as_bytes(), out);
}
