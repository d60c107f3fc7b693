import type { ChannelMessage } from "../channels.ts";
import type { FramewireView } from "../element/view.ts";
import { hasChannel } from "../state.ts";
import { type Bytes, Writer } from "../wire/bytes.ts";

/** Joins the parts of a snapshot, which are cut anywhere. */
export class SnapshotJoiner {
  private parts: Bytes[] = [];

  /** Returns null until a message is whole. */
  add({ data, isSnapshot, isSnapshotStart, isSnapshotEnd }: ChannelMessage): Bytes | null {
    if (isSnapshotStart || !isSnapshot) this.parts = [];
    this.parts.push(data);
    if (isSnapshot && !isSnapshotEnd) return null;
    return this.parts
      .splice(0)
      .reduce((writer, part) => writer.raw(part), new Writer())
      .finish();
  }
}

/**
 * Subscribes to a channel while the node offers it and `isWanted`. `receive` gets each whole message, and null when the
 * subscription ends. Returns the function that checks `isWanted` again.
 */
export function follow(
  view: FramewireView,
  name: string,
  receive: (data: Bytes | null) => void,
  isWanted = () => true,
): () => void {
  const joiner = new SnapshotJoiner();
  let isSubscribed = false;

  function update(): void {
    if (isSubscribed === (hasChannel(view.state, name) && isWanted())) return;
    isSubscribed = !isSubscribed;
    if (isSubscribed) view.subscribe(name);
    else {
      view.unsubscribe(name);
      receive(null);
    }
  }

  view.addEventListener("statechange", update);
  view.addEventListener("channelmessage", ({ detail }) => {
    const data = detail.channel === name ? joiner.add(detail) : null;
    if (data) receive(data);
  });
  return update;
}
