/** What the npm package holds at run time. Its types are those of `state.ts`, `control.ts` and the element. */

export { Modifier } from "./control.ts";
export { FramewireView } from "./element/view.ts";
