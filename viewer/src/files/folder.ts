import type { Input } from "../control.ts";
import type { ChannelHub } from "../element/channel-hub.ts";
import type { FileEntry, SharedFolder, TransferOptions, UploadOptions } from "../files.ts";
import { ProblemError, problem } from "../problems.ts";
import { hasChannel, type Problem, type ViewState } from "../state.ts";
import { FILES, fileStep } from "../wire/builtin.ts";
import type { Bytes } from "../wire/bytes.ts";
import { FileRequests } from "./requests.ts";
import { DelayWindow } from "./window.ts";

/** Each read of a local file is a round trip to another process, so it covers many parts. */
const READ_AHEAD_BYTES = 1 << 20;
const MAX_ENTRIES = 100_000;
/** After a key or a click, no part is requested for this long. Its echo then finds the network and the threads idle. */
const INPUT_PAUSE_MS = 20;
/**
 * On a fast link the processors limit a transfer, and no window keeps a key from waiting for them. So for a while after
 * input, parts are requested only in a share of each period, and most keys meet none.
 */
const WHILE_TYPING = { lastsMs: 1000, periodMs: 40, activeMs: 10 };

/** The desktop counts as in use for this long after any input, a move of the pointer too. */
const INTERACTIVE_MS = 5000;

const ignore = () => undefined;

/** Runs one transfer at a time. */
class Queue {
  private last: Promise<unknown> = Promise.resolve();

  run(signal: AbortSignal, transfer: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      const abort = () => reject(signal.reason);
      signal.addEventListener("abort", abort);
      this.last = this.last
        .then(transfer)
        .then(resolve, reject)
        .finally(() => signal.removeEventListener("abort", abort));
    });
  }
}

interface Parts<Answer> {
  readonly from: number;
  readonly size: number;
  /** Resolves when the request has been sent. */
  request(offset: number, length: number): Promise<{ answer: Promise<Answer> }>;
  /** Called in order. */
  onAnswer(answer: Answer, length: number): Promise<void> | void;
}

/** The node's shared folder, over the files channel. */
export class FolderClient implements SharedFolder {
  isOffered = false;
  private readonly requests: FileRequests;
  /** The node keeps one upload and one download open, and the two would share one window at the relay. */
  private readonly queue = new Queue();
  /** Aborts all the calls that are under way. */
  private calls = new AbortController();
  private window = new DelayWindow();
  private inputAt = Number.NEGATIVE_INFINITY;
  private pressedAt = Number.NEGATIVE_INFINITY;

  constructor(hub: ChannelHub) {
    this.requests = new FileRequests(hub);
  }

  update(state: ViewState): void {
    this.isOffered = hasChannel(state, FILES) && state.control.allowed.files && state.control.isOffered;
    if (!this.requests.isAvailable) this.window = new DelayWindow();
    this.requests.setAvailable(this.isOffered && state.control.isMine);
  }

  /** For when a request was refused, and so is never answered. */
  retry(): void {
    this.window = new DelayWindow();
    this.requests.interrupt();
  }

  /** Rejects every call that is under way, so that none goes on with another node. */
  abortAll(reason: Problem): void {
    this.calls.abort(new ProblemError(reason));
    this.calls = new AbortController();
    this.requests.interrupt();
  }

  onInput(inputs: readonly Input[]): void {
    const isPress = (input: Input) => input.type === "terminal-keys" || ("isDown" in input && input.isDown);
    if (inputs.some(isPress)) this.pressedAt = performance.now();
    this.inputAt = performance.now();
  }

  list(path: string, options: TransferOptions = {}): Promise<FileEntry[]> {
    const signal = this.callSignal(options.signal);
    return this.requests.persist(signal, async () => {
      const all: FileEntry[] = [];
      for (;;) {
        signal.throwIfAborted();
        const { entries, total } = await this.requests.call(fileStep.list(path, all.length), "entries");
        all.push(...entries);
        if (entries.length === 0 || all.length >= Math.min(total, MAX_ENTRIES)) return all;
      }
    });
  }

  async createFolder(path: string, { signal }: TransferOptions = {}): Promise<void> {
    await this.requests.persist(this.callSignal(signal), () => this.requests.call(fileStep.createFolder(path), "done"));
  }

  upload(path: string, file: Blob, options: UploadOptions = {}): Promise<void> {
    const { requests } = this;
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    // Once the node has been told to finish, it may have replaced a file, so it is too late to cancel.
    let isFinishing = false;
    const cancellation = new AbortController();
    const signal = this.callSignal(cancellation.signal);
    const cancelIfAsked = () => {
      if (options.signal?.aborted && !isFinishing) cancellation.abort(options.signal.reason);
    };
    cancelIfAsked();
    options.signal?.addEventListener("abort", cancelIfAsked);
    let block = { from: 0, bytes: new Uint8Array() };
    const request = async (offset: number, length: number) => {
      if (offset < block.from || offset + length > block.from + block.bytes.length)
        block = {
          from: offset,
          bytes: new Uint8Array(await file.slice(offset, offset + READ_AHEAD_BYTES).arrayBuffer()),
        };
      const data = block.bytes.subarray(offset - block.from, offset - block.from + length);
      return { answer: requests.call(fileStep.write(offset, data), "done") };
    };
    const attempt = async () => {
      const create = fileStep.create(path, file.size, key, options.replaces ?? false);
      const created = await this.timed(requests.call(create, "created", "done"), false);
      // Otherwise the upload is complete, and only the answer to its last step was lost.
      if (created.kind !== "created") return;
      isFinishing = false;
      cancelIfAsked();
      const parts = { from: created.offset, size: file.size, request, onAnswer: ignore };
      await this.pipeline(parts, { ...options, signal });
      signal.throwIfAborted();
      isFinishing = true;
      await requests.call(fileStep.finish(), "done");
    };
    const transfer = () =>
      requests.persist(signal, attempt).catch((error) => {
        requests.call(fileStep.cancel(), "done").catch(ignore);
        throw error;
      });
    return this.queue.run(signal, transfer).finally(() => options.signal?.removeEventListener("abort", cancelIfAsked));
  }

  async download(path: string, destination: WritableStream<Bytes>, options: TransferOptions = {}): Promise<void> {
    const { requests } = this;
    const signal = this.callSignal(options.signal);
    const writer = destination.getWriter();
    let written = 0;
    let firstVersion: string | undefined;
    const request = async (offset: number, length: number) => ({
      answer: requests.call(fileStep.read(offset, length), "data"),
    });
    const onAnswer = async ({ data }: { data: Bytes }, length: number) => {
      if (data.length !== length) throw new ProblemError(problem("file_changed"));
      await writer.ready;
      // A failed write also rejects `ready` and `close`.
      writer.write(data).catch(ignore);
      written += length;
    };
    const attempt = async () => {
      const { size, version } = await this.timed(requests.call(fileStep.open(path), "opened"), false);
      firstVersion ??= version;
      if (version !== firstVersion) throw new ProblemError(problem("file_changed"));
      await this.pipeline({ from: written, size, request, onAnswer }, { ...options, signal });
    };
    try {
      await this.queue.run(signal, () => requests.persist(signal, attempt));
      await writer.close();
    } catch (error) {
      await writer.abort(error).catch(ignore);
      throw error;
    }
  }

  private callSignal(own: AbortSignal | undefined): AbortSignal {
    return own ? AbortSignal.any([own, this.calls.signal]) : this.calls.signal;
  }

  private async timed<T>(answer: Promise<T>, hasData: boolean): Promise<T> {
    const sentAt = performance.now();
    const value = await answer;
    this.window.answered(sentAt, performance.now(), hasData);
    return value;
  }

  /** How long the next request must wait for the sake of input. */
  private pauseMs(): number {
    const elapsed = performance.now() - this.pressedAt;
    if (elapsed < INPUT_PAUSE_MS) return INPUT_PAUSE_MS - elapsed;
    if (elapsed >= WHILE_TYPING.lastsMs || !this.window.isFastLink) return 0;
    const phase = (elapsed - INPUT_PAUSE_MS) % WHILE_TYPING.periodMs;
    return phase < WHILE_TYPING.activeMs ? 0 : WHILE_TYPING.periodMs - phase;
  }

  /** Keeps as many parts in flight as the window allows. */
  private async pipeline<Answer>(parts: Parts<Answer>, { signal, onProgress }: TransferOptions): Promise<void> {
    const inFlight: { length: number; answer: Promise<Answer> }[] = [];
    let requested = parts.from;
    let done = parts.from;
    for (;;) {
      signal?.throwIfAborted();
      onProgress?.(done, parts.size);
      this.window.setInteractive(performance.now() - this.inputAt < INTERACTIVE_MS);
      while (requested < parts.size && requested - done + this.window.partLength <= this.window.size) {
        for (let pause = this.pauseMs(); pause > 0; pause = this.pauseMs())
          await new Promise((resolve) => setTimeout(resolve, Math.ceil(pause)));
        const length = Math.min(this.window.partLength, parts.size - requested);
        const answer = this.timed((await parts.request(requested, length)).answer, true);
        // After one failure, the later answers are never awaited.
        answer.catch(ignore);
        inFlight.push({ length, answer });
        requested += length;
      }
      const next = inFlight.shift();
      if (!next) return;
      await parts.onAnswer(await next.answer, next.length);
      done += next.length;
    }
  }
}
