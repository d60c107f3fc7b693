import type { Activity, Participant } from "../control.ts";
import { ALL_ID } from "../monitors.ts";
import type { ViewState } from "../state.ts";

export const UNKNOWN = "–";

/** Also true of a node that has only a terminal. */
export function isNodeConnected({ transport, problem }: ViewState): boolean {
  return transport !== null && (!problem || problem.code === "no_monitors");
}

/** What is being watched and how, or why nothing is. */
export function statusText(state: ViewState, isTerminalAlone: boolean): string {
  const { node, monitor, problem } = state;
  if (isTerminalAlone && isNodeConnected(state)) return `The terminal of ${node}, over ${state.transport}.`;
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

/** The task that waits for this viewer's approval. It lapses with its owner's control, also if the node goes away. */
export function pendingApproval({ activities, control }: ViewState): Activity | null {
  const asking = activities.findLast(({ stage }) => stage === "asking");
  if (!asking || !control.mayApprove) return null;
  return asking.kind === "read" || control.holder?.id === asking.by.id ? asking : null;
}

/** The tab's title, which starts with any prompt that waits for an answer. */
export function titleText(state: ViewState, needsHelp: string | null): string {
  const { isMine, askers, countdown } = state.control;
  const approval = pendingApproval(state);
  let prompt = "";
  if (approval) prompt = `● ${approval.by.name} asks for approval`;
  else if (needsHelp) prompt = `● ${needsHelp} asks for help`;
  else if (isMine && askers.length > 0) prompt = `● ${askers[0].name} asks for control`;
  else if (isMine && countdown) prompt = "● Your control is ending";
  return [prompt, state.node, "framewire"].filter(Boolean).join(" – ");
}

export function holderText({ name, role }: Pick<Participant, "name" | "role">): string {
  return role === "agent" ? `${name} is driving.` : `${name} has control.`;
}

/** Escapes invisible and bidirectional characters, and collapses long gaps that could push text out of view. */
export function escapeHidden(subject: string): string {
  const escaped = subject.replace(
    /[^\P{C}\n\t]|[\u2028\u2029\u2800\p{Default_Ignorable_Code_Point}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
  return escaped.replace(
    /(?:\n\s*){4,}|[^\S\n]{80,}/g,
    (gap) => ` [${gap.length} blanks]${gap.includes("\n") ? "\n" : " "}`,
  );
}

function formatNumber(value: number): string {
  return value > 0 && value < 9.95 ? value.toFixed(1) : value.toFixed(0);
}

export function formatFrameRate(perSecond: number): string {
  return `${formatNumber(perSecond)} fps`;
}

export function formatBandwidth(bytesPerSecond: number): string {
  const kilobits = (bytesPerSecond * 8) / 1000;
  return kilobits < 999.5 ? `${formatNumber(kilobits)} kbit/s` : `${formatNumber(kilobits / 1000)} Mbit/s`;
}

export function formatAge(seconds: number): string {
  const units = [
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ] as const;
  const [unit, length] = units.find(([, each]) => seconds >= each) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / length), unit);
}

export function formatDuration(milliseconds: number | null): string {
  return milliseconds === null ? UNKNOWN : `${formatNumber(milliseconds)} ms`;
}

/** Such as 0:07 or 1:02:03. */
export function formatTime(milliseconds: number): string {
  const seconds = Math.floor(Math.max(0, milliseconds) / 1000);
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  const padded = (value: number) => String(value).padStart(2, "0");
  return `${hours > 0 ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes >= 999_500_000) return `${formatNumber(bytes / 1e9)} GB`;
  return bytes < 999_500 ? `${formatNumber(bytes / 1000)} kB` : `${formatNumber(bytes / 1e6)} MB`;
}
