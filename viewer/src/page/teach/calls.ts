import type { FramewireView } from "../../element/view.ts";
import { channelUnavailable, ProblemError, problem } from "../../problems.ts";
import { hasChannel, type Problem } from "../../state.ts";
import { Writer } from "../../wire/bytes.ts";
import { encodeCall, parseAnswerPart, parseJson } from "../../wire/teach.ts";
import { follow } from "../follow.ts";

const TIMEOUT_MS = 45_000;

export type Answer<T> = { readonly result: T } | { readonly problem: Problem };

/** Rejects with a `ProblemError`. */
export type Call = <T>(call: { call: string } & Record<string, unknown>) => Promise<T>;

/** Returns the function that makes calls on a channel. It is subscribed to only while a call waits. */
export function connectCalls(view: FramewireView, channel: string): Call {
  const pending = new Map<number, { parts: Writer; settle(answer: Answer<unknown>): void }>();
  let lastId = 0;

  const updateSubscription = follow(
    view,
    channel,
    (data) => {
      if (!data) for (const { settle } of [...pending.values()]) settle({ problem: problem("connection_lost") });
      const part = data && parseAnswerPart(data);
      const call = part && pending.get(part.id);
      if (!call) return;
      call.parts.raw(part.data);
      if (!part.hasMore) call.settle(parseJson(call.parts.finish()) ?? { problem: problem("protocol_violation") });
    },
    () => pending.size > 0,
  );

  return async <T>(call: object) => {
    if (!hasChannel(view.state, channel)) throw new ProblemError(channelUnavailable(channel));
    const id = ++lastId;
    const answer = await new Promise<Answer<unknown>>((resolve) => {
      const timer = setTimeout(() => settle({ problem: problem("connection_lost", "no answer came") }), TIMEOUT_MS);
      function settle(answer: Answer<unknown>): void {
        clearTimeout(timer);
        pending.delete(id);
        updateSubscription();
        resolve(answer);
      }
      pending.set(id, { parts: new Writer(), settle });
      updateSubscription();
      view.send(channel, encodeCall(id, call));
    });
    if ("problem" in answer) throw new ProblemError(answer.problem);
    return answer.result as T;
  };
}
