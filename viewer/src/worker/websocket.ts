import type { Link } from "../link.ts";
import { type Channel, type ChannelEvents, CONTROL } from "./channel.ts";

const LONGEST_FRAME = 128 << 10;

export function openWebSocket(link: Link, events: ChannelEvents): Channel {
  const socket = new WebSocket(`${link.base.replace(/^http/, "ws")}/connect`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => events.opened();
  socket.onmessage = ({ data }) => {
    if (data instanceof ArrayBuffer) events.data(CONTROL, new Uint8Array(data));
  };
  socket.onclose = ({ code, reason }) => events.closed(code, reason);
  return {
    send: (bytes) => {
      if (socket.readyState !== WebSocket.OPEN) return;
      for (let at = 0; at < bytes.length; at += LONGEST_FRAME) socket.send(bytes.subarray(at, at + LONGEST_FRAME));
    },
    close: () => socket.close(),
  };
}
