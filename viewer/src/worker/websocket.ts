import type { Link } from "../link.ts";
import { CONTROL, type Socket, type SocketEvents } from "./socket.ts";

const MAX_FRAME_BYTES = 128 << 10;

export function openWebSocket(link: Link, events: SocketEvents): Socket {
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
      for (let at = 0; at < bytes.length; at += MAX_FRAME_BYTES) socket.send(bytes.subarray(at, at + MAX_FRAME_BYTES));
    },
    close: () => socket.close(),
  };
}
