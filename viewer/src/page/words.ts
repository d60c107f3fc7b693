import type { Participant } from "../control.ts";
import { ALL_ID } from "../monitors.ts";
import type { ViewState } from "../state.ts";

export const UNKNOWN = "–";

/** What is being watched and how, or why nothing is. */
export function statusSentence(state: ViewState, isTerminalAlone: boolean): string {
  const { node, monitor, problem } = state;
  if (isTerminalAlone && (!problem || problem.code === "no_monitors"))
    return `The terminal of ${node}, over ${state.transport}.`;
  switch (state.phase) {
    case "asleep":
    case "connecting":
      return `Connecting to ${node}…`;
    case "waiting":
      return problem?.message || `Waiting for a picture from ${node}…`;
    case "reconnecting":
      return `${problem?.message ?? ""} Trying again…`.trimStart();
    case "failed":
      return problem?.message || "This link does not work.";
    case "live": {
      const name = monitor?.id === ALL_ID ? "all monitors" : monitor?.name;
      const what = state.monitors.length > 1 ? `${name} of ${node}` : node;
      const size = monitor ? ` (${monitor.width} × ${monitor.height})` : "";
      const missing = state.missingMonitor ? ` It has no monitor named ${state.missingMonitor}.` : "";
      return `Watching ${what}${size} over ${state.transport}.${missing}`;
    }
  }
}

export function holding({ name, role }: Pick<Participant, "name" | "role">): string {
  return role === "agent" ? `${name} is driving.` : `${name} has control.`;
}

function figure(value: number): string {
  return value > 0 && value < 9.95 ? value.toFixed(1) : value.toFixed(0);
}

export function frameRate(perSecond: number): string {
  return `${figure(perSecond)} fps`;
}

export function bandwidth(bytesPerSecond: number): string {
  const kilobits = (bytesPerSecond * 8) / 1000;
  return kilobits < 999.5 ? `${figure(kilobits)} kbit/s` : `${figure(kilobits / 1000)} Mbit/s`;
}

export function ago(seconds: number): string {
  const units = [
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ] as const;
  const [unit, length] = units.find(([, each]) => seconds >= each) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / length), unit);
}

export function duration(milliseconds: number | null): string {
  return milliseconds === null ? UNKNOWN : `${figure(milliseconds)} ms`;
}

/** Such as 0:07 or 1:02:03. */
export function clock(milliseconds: number): string {
  const seconds = Math.floor(Math.max(0, milliseconds) / 1000);
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const padded = (value: number) => String(value).padStart(2, "0");
  return `${hours > 0 ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}

export function volume(bytes: number): string {
  return bytes < 999_500 ? `${figure(bytes / 1000)} kB` : `${figure(bytes / 1e6)} MB`;
}
