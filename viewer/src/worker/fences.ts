/** The fences that callers wait for. They outlive a Watch and a connection, and are asked for again on the next. */
export class Fences {
  private waiting: { id: number; resolve(): void }[] = [];
  private lastId = 0;

  wait(): Promise<void> {
    return new Promise((resolve) => this.waiting.push({ id: 0, resolve }));
  }

  /** The id of the one Fence to send for all that have none under way, if there are any. */
  unsent(): number | null {
    const unsent = this.waiting.filter((fence) => fence.id === 0);
    if (unsent.length === 0) return null;
    this.lastId++;
    for (const fence of unsent) fence.id = this.lastId;
    return this.lastId;
  }

  /** The picture is exact as of Fence `id`, which also serves all that were sent before it. */
  reached(id: number): void {
    const served = (fence: { id: number }) => fence.id !== 0 && fence.id <= id;
    for (const fence of this.waiting.filter(served)) fence.resolve();
    this.waiting = this.waiting.filter((fence) => !served(fence));
  }

  /** Lets all go that wait. */
  drop(): void {
    for (const fence of this.waiting.splice(0)) fence.resolve();
  }

  /** Answers to the Fences sent so far no longer count. */
  restart(): void {
    for (const fence of this.waiting) fence.id = 0;
  }
}
