import type { ChannelHub } from "../element/channel-hub.ts";
import { ProblemError, problem } from "../problems.ts";
import { encodeFileRequest, FILES, type FileAnswer, parseFileReply } from "../wire/builtin.ts";
import type { Bytes, Writer } from "../wire/bytes.ts";

/** The connection or control was lost before the answer. */
class Interruption extends Error {}

type AnswerOf<Kind> = FileAnswer & { kind: Kind };

/** Matches the files channel's answers to its requests. */
export class FileRequests {
  isAvailable = false;
  private lastId = 0;
  /** In the order in which the node answers. Null stands for an interruption. */
  private readonly pending = new Map<number, (answer: FileAnswer | null) => void>();
  private readonly events = new EventTarget();

  constructor(private readonly hub: ChannelHub) {}

  setAvailable(isAvailable: boolean): void {
    if (isAvailable === this.isAvailable) return;
    this.isAvailable = isAvailable;
    this.hub.listen(FILES, isAvailable ? (data) => this.receive(data) : null);
    if (isAvailable) this.events.dispatchEvent(new Event("available"));
    else this.interrupt();
  }

  /** Rejects unless the answer is of one of the `kinds`. */
  async call<Kind extends FileAnswer["kind"]>(step: Writer, ...kinds: Kind[]): Promise<AnswerOf<Kind>> {
    if (!this.isAvailable) throw new Interruption();
    const id = ++this.lastId;
    this.hub.send(FILES, encodeFileRequest(id, step));
    const answer = await new Promise<FileAnswer | null>((resolve) => this.pending.set(id, resolve));
    if (!answer) throw new Interruption();
    if (answer.kind === "failed") throw new ProblemError(answer.problem);
    if (!kinds.includes(answer.kind as Kind)) throw new ProblemError(problem("protocol_violation"));
    return answer as AnswerOf<Kind>;
  }

  /** Runs `attempt` once the channel is available, and again after each interruption. */
  async persist<T>(signal: AbortSignal | undefined, attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      signal?.throwIfAborted();
      if (!this.isAvailable) await this.whenAvailable(signal);
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof Interruption)) throw error;
      }
    }
  }

  private whenAvailable(signal: AbortSignal | undefined): Promise<void> {
    const settled = new AbortController();
    return new Promise<void>((resolve, reject) => {
      this.events.addEventListener("available", () => resolve(), { signal: settled.signal });
      signal?.addEventListener("abort", () => reject(signal.reason), { signal: settled.signal });
    }).finally(() => settled.abort());
  }

  private receive(data: Bytes): void {
    const reply = parseFileReply(data);
    if (!reply) return;
    // The relay has refused any earlier request that is still unanswered.
    this.interrupt(reply.id);
    this.pending.get(reply.id)?.(reply.answer);
    this.pending.delete(reply.id);
  }

  /** Has the attempts that wait for an answer start again. */
  interrupt(beforeId = Number.POSITIVE_INFINITY): void {
    for (const [id, resolve] of this.pending) {
      if (id >= beforeId) break;
      this.pending.delete(id);
      resolve(null);
    }
  }
}
