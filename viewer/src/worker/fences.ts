/** The pending fences. They outlive a Watch and a connection, and are requested again on the next. */
export class FenceTracker {
  private pending: { id: number; resolve(): void }[] = [];
  private lastId = 0;

  wait(): Promise<void> {
    return new Promise((resolve) => this.pending.push({ id: 0, resolve }));
  }

  /** Assigns one new id to all fences that have not been sent, and returns it. Null if there are none. */
  unsent(): number | null {
    const unsent = this.pending.filter((fence) => fence.id === 0);
    if (unsent.length === 0) return null;
    this.lastId++;
    for (const fence of unsent) fence.id = this.lastId;
    return this.lastId;
  }

  /** The picture is exact as of Fence `id`, which also satisfies all earlier fences. */
  reached(id: number): void {
    const isSatisfied = (fence: { id: number }) => fence.id !== 0 && fence.id <= id;
    for (const fence of this.pending.filter(isSatisfied)) fence.resolve();
    this.pending = this.pending.filter((fence) => !isSatisfied(fence));
  }

  /** Resolves all pending fences. */
  drop(): void {
    for (const fence of this.pending.splice(0)) fence.resolve();
  }

  /** Invalidates the Fence messages sent so far. */
  restart(): void {
    for (const fence of this.pending) fence.id = 0;
  }
}
