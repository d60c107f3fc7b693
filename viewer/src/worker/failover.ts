import type { Link } from "../link.ts";
import type { RelayAddress } from "../wire/messages.ts";
import type { Target } from "./socket.ts";

/** Chooses the relay for each connection attempt: the link's own, or another of its cluster. */
export class Failover {
  private others: readonly RelayAddress[] = [];
  /** `null` for the link's own relay. */
  private current: RelayAddress | null = null;
  /** The relays that have not been tried since the last working connection, the next one first. */
  private untried: (RelayAddress | null)[] = [];

  target(link: Link): Target {
    const { current } = this;
    if (!current) return link;
    return { ...link, base: current.url, offer: { port: current.udpPort || null, hashes: current.hashes } };
  }

  /** Takes the connected relay's list of the others. */
  setOthers(others: readonly RelayAddress[]): void {
    // The list leaves out the relay that sent it.
    this.others = this.current ? [...others, this.current] : others;
    this.untried = [...others];
  }

  /** Goes on to the next relay. Returns whether it is one that has not been tried, and so needs no delay. */
  advance(): boolean {
    const isUntried = this.untried.length > 0;
    if (isUntried) {
      this.current = this.untried.shift() ?? null;
    } else {
      const all = [null, ...this.others];
      this.current = all[(all.indexOf(this.current) + 1) % all.length];
    }
    return isUntried;
  }
}
