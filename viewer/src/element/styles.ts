/** Adopted rather than put in a style tag, which the relay's content security policy forbids. */
export const STYLES = `
:host { display: block; position: relative; min-height: 9rem; overflow: hidden; }
:host([hidden]), [hidden] { display: none !important; }
#scroller { position: absolute; inset: 0; overflow: hidden; outline-offset: -2px; direction: ltr; }
#scroller.scrolls { overflow: auto; }
#frame { position: absolute; overflow: hidden; background: #000; box-shadow: var(--framewire-shadow, none); }
#frame.spread { background: none; box-shadow: none; }
.picture { position: absolute; }
#frame.stale .picture { opacity: 0.4; }
#pointer { position: absolute; left: 0; top: 0; transform-origin: 0 0; will-change: transform; pointer-events: none; }
#frame.driven, #scroller.zoomable, #scroller.trackpad { touch-action: none; user-select: none; -webkit-touch-callout: none; }
/* Under 16px, a phone zooms in on the field. */
#keys {
  position: absolute; left: 1rem; bottom: 1rem; z-index: 1; width: 1px; height: 1px; padding: 0; border: 0;
  font: 16px sans-serif; opacity: 0; resize: none; overflow: hidden; pointer-events: none;
}
#keys.composing { width: 16rem; height: 1.6em; padding: 0.25rem 0.5rem; opacity: 1; border-radius: 6px; }
#keys:focus ~ #focus-ring {
  position: absolute; inset: 0; border: 2px solid var(--framewire-accent, Highlight); pointer-events: none;
}
#watermark {
  position: absolute; inset: 0; display: grid; grid: repeat(4, 1fr) / repeat(3, minmax(0, 1fr)); place-items: center;
  container-type: inline-size; overflow: hidden; pointer-events: none; user-select: none;
}
#watermark span {
  font: 600 min(1rem, 2.6cqw) sans-serif; white-space: pre; text-align: center; rotate: -20deg; color: #ffffff59; text-shadow: 0 0 2px #0009;
}
#copy-offer {
  position: absolute; inset: 0.75rem 0.75rem auto; z-index: 2; display: flex; flex-wrap: wrap; align-items: center; gap: 0.5rem;
  width: fit-content; margin: auto; padding: 0.5rem 0.5rem 0.5rem 1rem;
  color: var(--framewire-text, CanvasText); background: var(--framewire-surface, Canvas);
  border: 2px solid var(--framewire-accent, Highlight); border-radius: 12px;
}
#copy-offer button { margin: 0; padding: 0.4rem 0.75rem; }
.crisp { image-rendering: pixelated; }
#notice {
  position: absolute; left: 50%; top: 50%; translate: -50% -50%;
  box-sizing: border-box; width: max-content; max-width: min(28rem, 100% - 2rem); max-height: calc(100% - 1rem);
  padding: 1.25rem 1.5rem; overflow: auto; overflow-wrap: anywhere; text-align: center;
  color: var(--framewire-text, CanvasText); background: var(--framewire-surface, Canvas);
  border: 1px solid var(--framewire-line, GrayText); border-radius: 12px; box-shadow: 0 8px 30px #0002;
}
#notice p { margin: 0; text-wrap: balance; }
#message { font-size: 1.1em; font-weight: 600; }
#notice #hint { margin-top: 0.4rem; color: var(--framewire-muted, inherit); }
button {
  margin-top: 1rem; padding: 0.6rem 1.1rem; border: 1px solid transparent; border-radius: 8px;
  font: inherit; font-weight: 600; cursor: pointer;
  color: var(--framewire-surface, Canvas); background: var(--framewire-accent, CanvasText);
}
button:focus-visible { outline: 2px solid var(--framewire-accent, CanvasText); outline-offset: 2px; }
`;
