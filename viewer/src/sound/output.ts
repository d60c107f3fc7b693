import type { SoundStatus } from "../state.ts";
import { PROCESSOR_NAME, SAMPLE_RATE } from "./format.ts";

/** The npm package embeds the module's source, as it does its worker's. */
declare const WORKLET_SOURCE: string | null;
let moduleUrl: string | URL | undefined;

/** Browsers raise it to what the device can do, which is about 8 ms less than they give for "interactive". */
const OUTPUT_LATENCY_SECONDS = 0;

interface Graph {
  readonly context: AudioContext;
  readonly gain: GainNode;
  readonly listeners: AbortController;
  node: AudioWorkletNode | null;
}

/**
 * The sound device, which runs only while there is sound to play and it is wanted. In between it is suspended and not
 * closed, because a new one would load its module from the page's own relay, which may have stopped by then.
 */
export class SoundOutput {
  status: SoundStatus = "absent";
  private graph: Graph | null = null;
  private level = 1;
  private isOffered = false;
  private isWanted = false;
  private hasFailed = false;

  /** `attach` hands a port to the worker that decodes. */
  constructor(
    private readonly attach: (port: MessagePort) => void,
    private readonly onChange: () => void,
  ) {}

  get volume(): number {
    return this.level;
  }

  set volume(volume: number) {
    if (!(volume >= 0 && volume <= 1)) throw new RangeError("`volume` must be from 0 to 1.");
    this.level = volume;
    if (this.graph) this.graph.gain.gain.value = volume;
  }

  update(isOffered: boolean, isWanted: boolean): void {
    const wasActive = this.isActive;
    this.isOffered = isOffered;
    this.isWanted = isWanted;
    if (this.isActive && !wasActive) this.start();
    if (wasActive && !this.isActive) {
      this.hasFailed = false;
      void this.graph?.context.suspend();
    }
    this.updateStatus();
  }

  /** Frees the device's memory and thread. Call it after `update` has withdrawn the sound. */
  close(): void {
    this.graph?.listeners.abort();
    void this.graph?.context.close();
    this.graph = null;
  }

  private get isActive(): boolean {
    return this.isOffered && this.isWanted;
  }

  private start(): void {
    if (this.graph) {
      // Closing the context rejects a resume that still waits for a gesture.
      this.graph.context.resume().catch(() => undefined);
      this.connectWorker(this.graph);
    } else if (this.isSupported) {
      void this.open();
    }
  }

  /** The worker may be another one each time. */
  private connectWorker({ node }: Graph): void {
    if (!node) return;
    const { port1, port2 } = new MessageChannel();
    node.port.postMessage(port1, [port1]);
    this.attach(port2);
  }

  private get isSupported(): boolean {
    return !this.hasFailed && typeof AudioDecoder !== "undefined" && typeof AudioWorkletNode !== "undefined";
  }

  private async open(): Promise<void> {
    const context = new AudioContext({ sampleRate: SAMPLE_RATE, latencyHint: OUTPUT_LATENCY_SECONDS });
    const graph: Graph = {
      context,
      gain: new GainNode(context, { gain: this.level }),
      listeners: new AbortController(),
      node: null,
    };
    this.graph = graph;
    const { signal } = graph.listeners;
    context.addEventListener("statechange", () => this.updateStatus(), { signal });
    // Browsers start a context only after a user's gesture. A key on a button is left to the click that it causes.
    const resume = ({ type, target }: Event) => {
      const isKeyOnButton = type === "keydown" && target instanceof HTMLButtonElement;
      if (this.isActive && context.state !== "running" && !isKeyOnButton) void context.resume();
    };
    for (const type of ["click", "keydown"]) window.addEventListener(type, resume, { signal, capture: true });
    moduleUrl ??= WORKLET_SOURCE
      ? URL.createObjectURL(new Blob([WORKLET_SOURCE], { type: "text/javascript" }))
      : new URL("sound.js", import.meta.url);
    try {
      await context.audioWorklet.addModule(moduleUrl);
      if (signal.aborted) return;
      graph.node = new AudioWorkletNode(context, PROCESSOR_NAME, { numberOfInputs: 0, outputChannelCount: [2] });
      graph.node.connect(graph.gain).connect(context.destination);
      this.connectWorker(graph);
    } catch {
      if (signal.aborted) return;
      this.hasFailed = this.isActive;
      this.close();
    }
    this.updateStatus();
  }

  private currentStatus(): SoundStatus {
    if (!this.isOffered) return "absent";
    if (!this.isSupported) return "unsupported";
    if (!this.isWanted) return "off";
    return this.graph?.node && this.graph.context.state === "running" ? "playing" : "blocked";
  }

  private updateStatus(): void {
    const status = this.currentStatus();
    if (status === this.status) return;
    this.status = status;
    this.onChange();
  }
}
