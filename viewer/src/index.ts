/** The npm package's runtime exports. Its types come from `state.ts`, `control.ts`, `channels.ts`, `files.ts` and the element. */

export { Modifier } from "./control.ts";
export { FramewireView } from "./element/view.ts";
