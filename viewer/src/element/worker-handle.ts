import type { Command, QueryResults, ViewOptions, WorkerEvent, WorkerMessage } from "../commands.ts";
import type { Link } from "../link.ts";

/** The npm package embeds its worker's source, so that it needs no bundler support and works from any origin. */
declare const WORKER_SOURCE: string | null;
let workerUrl: string | URL | undefined;

function startWorker(): Worker {
  workerUrl ??= WORKER_SOURCE
    ? URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }))
    : new URL("worker.js", import.meta.url);
  return new Worker(workerUrl, { name: "framewire" });
}

/** The element's handle on its worker. */
export class WorkerHandle {
  private readonly worker = startWorker();
  private readonly pending = new Map<
    number,
    { query: keyof QueryResults; resolve(value: never): void; reject(error: Error): void }
  >();
  private lastId = 0;

  constructor(
    link: Link,
    options: ViewOptions,
    sessionKey: string,
    onEvent: (event: WorkerEvent) => void,
    onCrash: (cause: string) => void,
  ) {
    this.worker.onmessage = ({ data: message }: MessageEvent<WorkerMessage>) => {
      if (message.type !== "result" && message.type !== "error") {
        onEvent(message);
        return;
      }
      const request = this.pending.get(message.id);
      this.pending.delete(message.id);
      if (message.type === "result") request?.resolve(message.value as never);
      else request?.reject(new Error(message.reason));
    };
    this.worker.onerror = (event) => onCrash(event.message || "its worker did not load");
    this.worker.postMessage({ type: "start", link, options, sessionKey } satisfies Command);
  }

  transferCanvas(pane: number, canvas: OffscreenCanvas): void {
    this.post({ type: "canvas", pane, canvas }, [canvas]);
  }

  post(command: Command, transfer: Transferable[] = []): void {
    this.worker.postMessage(command, transfer);
  }

  query<Query extends keyof QueryResults>(query: Query): Promise<QueryResults[Query]> {
    const id = ++this.lastId;
    this.post({ type: "query", id, query });
    return new Promise((resolve, reject) => this.pending.set(id, { query, resolve, reject }));
  }

  /** Rejects all pending queries, or only those of one kind. */
  rejectPending(reason: string, only?: keyof QueryResults): void {
    for (const [id, request] of this.pending) {
      if (only && request.query !== only) continue;
      request.reject(new Error(reason));
      this.pending.delete(id);
    }
  }

  /** The worker terminates itself, so that the relay sees a clean close. */
  stop(): void {
    this.worker.onmessage = null;
    this.worker.onerror = null;
    this.post({ type: "stop" });
    this.rejectPending("The view was removed, or its link changed.");
  }
}
