import type { Bytes } from "../wire/bytes.ts";
import { CONTROL, PICTURES, type Socket, type SocketEvents, type Stream, type Target } from "./socket.ts";

const LOOKUP_TIMEOUT_MS = 3000;
/** Streams end just before the close that carries the reason, so wait briefly for that close. */
const CLOSE_GRACE_MS = 250;
/** Browsers keep one by default, and drop the rest while the worker decodes a picture. */
const MAX_QUEUED_DATAGRAMS = 256;

/** A failed write or close also shows as the end of the transport, which is handled there. */
const ignore = () => undefined;

/** Safari, and every browser on iOS. Chromium's user agent names WebKit too. */
export function isWebKit(userAgent: string): boolean {
  return userAgent.includes("AppleWebKit/") && !/Chrom(e|ium)\//.test(userAgent);
}

async function fetchOffer({ base }: Target): Promise<NonNullable<Target["offer"]>> {
  const response = await fetch(`${base}/connect.json`, {
    cache: "no-store",
    signal: AbortSignal.timeout(LOOKUP_TIMEOUT_MS),
  });
  return (await response.json()) as NonNullable<Target["offer"]>;
}

export async function prepareWebTransport(link: Target): Promise<(events: SocketEvents) => Socket> {
  // WebKit bug 319818: the session's flow control is never renewed.
  if (isWebKit(navigator.userAgent)) throw new Error("this browser's WebTransport stalls after 16 MiB");
  if (typeof WebTransport === "undefined") {
    throw new Error(isSecureContext ? "this browser has no WebTransport" : "WebTransport needs an https link");
  }
  try {
    const { port, hashes } = link.offer ?? (await fetchOffer(link));
    if (port === null) throw new RangeError("no port");
    const url = new URL(`https://${new URL(link.base).hostname}:${Number(port)}/connect`);
    const serverCertificateHashes = hashes.map((hash) => ({ algorithm: "sha-256", value: fromBase64Url(hash) }));
    return (events) => open(new WebTransport(url, { serverCertificateHashes }), events);
  } catch {
    throw new Error("the relay did not offer WebTransport");
  }
}

function fromBase64Url(text: string): Bytes {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
}

function open(transport: WebTransport, events: SocketEvents): Socket {
  let writers: WritableStreamDefaultWriter<Bytes>[] = [];
  const lost = () => events.closed(0, "");
  const lostSoon = () => setTimeout(lost, CLOSE_GRACE_MS);

  async function read(readable: ReadableStream<Bytes>, deliver: (bytes: Bytes) => void): Promise<void> {
    const reader = readable.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) deliver(next.value);
  }

  async function openStream(stream: Stream): Promise<WritableStreamDefaultWriter<Bytes>> {
    const { readable, writable } = await transport.createBidirectionalStream();
    const writer = writable.getWriter();
    writer.write(Uint8Array.of(stream)).catch(ignore);
    read(readable, (chunk) => events.data(stream, chunk)).then(lostSoon, lostSoon);
    return writer;
  }

  transport.closed.then(({ closeCode, reason }) => events.closed(closeCode ?? 0, reason ?? ""), lost);
  transport.ready
    .then(async () => {
      writers = await Promise.all([openStream(CONTROL), openStream(PICTURES)]);
      transport.datagrams.incomingHighWaterMark = MAX_QUEUED_DATAGRAMS;
      read(transport.datagrams.readable, events.datagram).catch(ignore);
      events.opened();
    })
    .catch(lostSoon);

  return {
    send: (bytes, stream = CONTROL) => void writers.at(stream)?.write(bytes).catch(ignore),
    close: () => {
      try {
        transport.close();
      } catch {
        // Firefox throws while the handshake is still under way.
        transport.ready.then(() => transport.close(), ignore);
      }
    },
  };
}
