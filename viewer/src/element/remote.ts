import type { Answers, Command, Notice, Report, Wish } from "../commands.ts";
import type { Link } from "../link.ts";

/** The npm package has its worker inside, so that it needs nothing of a bundler and works from any origin. */
declare const WORKER_SOURCE: string | null;
let workerUrl: string | URL | undefined;

function startWorker(): Worker {
  workerUrl ??= WORKER_SOURCE
    ? URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }))
    : new URL("worker.js", import.meta.url);
  return new Worker(workerUrl, { name: "framewire" });
}

/** The element's handle on its worker. */
export class Remote {
  private readonly worker = startWorker();
  private readonly asked = new Map<
    number,
    { question: keyof Answers; resolve(value: never): void; reject(error: Error): void }
  >();
  private lastId = 0;

  constructor(
    link: Link,
    wish: Wish,
    sessionKey: string,
    notify: (notice: Notice) => void,
    crashed: (cause: string) => void,
  ) {
    this.worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
      if (report.type !== "answer" && report.type !== "refusal") {
        notify(report);
        return;
      }
      const asker = this.asked.get(report.id);
      this.asked.delete(report.id);
      if (report.type === "answer") asker?.resolve(report.value as never);
      else asker?.reject(new Error(report.reason));
    };
    this.worker.onerror = (event) => crashed(event.message || "its worker did not load");
    this.worker.postMessage({ type: "start", link, wish, sessionKey } satisfies Command);
  }

  give(pane: number, canvas: OffscreenCanvas): void {
    this.worker.postMessage({ type: "canvas", pane, canvas } satisfies Command, [canvas]);
  }

  tell(command: Command): void {
    this.worker.postMessage(command);
  }

  ask<Question extends keyof Answers>(question: Question): Promise<Answers[Question]> {
    const id = ++this.lastId;
    this.tell({ type: "ask", id, question });
    return new Promise((resolve, reject) => this.asked.set(id, { question, resolve, reject }));
  }

  /** Rejects every question that is still open, or every one of a kind. */
  giveUp(reason: string, only?: keyof Answers): void {
    for (const [id, asker] of this.asked) {
      if (only && asker.question !== only) continue;
      asker.reject(new Error(reason));
      this.asked.delete(id);
    }
  }

  /** The worker ends itself, so that the relay sees a proper close. */
  stop(): void {
    this.worker.onmessage = null;
    this.worker.onerror = null;
    this.tell({ type: "stop" });
    this.giveUp("The view was removed, or its link changed.");
  }
}
