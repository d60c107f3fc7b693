import type { Activity, TaskStage } from "../control.ts";
import { escapeHidden } from "./format.ts";

const STAGES: Record<TaskStage, string> = {
  asking: "waits for approval",
  running: "running",
  finished: "done",
  "timed-out": "killed at its time limit",
  stopped: "stopped",
  refused: "refused",
  failed: "failed",
  unknown: "ended",
};

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes start with Escape
const COLOUR_CODE = /\u001b\[[0-9;?]*[A-Za-z]/g;

export function outcomeText({ stage, exitCode }: Pick<Activity, "stage" | "exitCode">): string {
  return exitCode === null ? STAGES[stage] : `exit ${exitCode}`;
}

/** Without colours, and with only the last state of a progress bar's line. */
export function outputText(output: string): string {
  const lines = output.replace(COLOUR_CODE, "").trimEnd().split(/\r*\n/);
  return escapeHidden(lines.map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n"));
}
