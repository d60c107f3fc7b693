import type { Link } from "../link.ts";
import { type Channel, type ChannelEvents, CONTROL } from "./channel.ts";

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
      if (socket.readyState === WebSocket.OPEN) socket.send(bytes);
    },
    close: () => socket.close(),
  };
}
