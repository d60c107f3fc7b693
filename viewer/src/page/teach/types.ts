/** The JSON of `agent/src/skills`. */

export interface StepInfo {
  readonly text: string;
  readonly action: string;
  readonly role: string | null;
  readonly name: string | null;
  readonly window: string | null;
  readonly page: string | null;
  readonly value: string | null;
  readonly secret: string | null;
  readonly withheld: string | null;
}

export interface Wording {
  readonly title: string;
  readonly description: string;
}

export interface DemonstrationInfo {
  readonly id: string;
  readonly title: string;
  readonly by: string;
  /** In seconds since 1970. */
  readonly time: number;
  readonly ended: string;
  readonly steps: readonly StepInfo[];
}

export interface SkillInfo extends Wording {
  readonly name: string;
  readonly parameters: readonly string[];
  readonly secrets: readonly string[];
}

export interface Listing {
  readonly skills: readonly SkillInfo[];
  readonly demonstrations: readonly DemonstrationInfo[];
}

export type Change =
  { readonly kind: "remove" } | { readonly kind: "text" | "parameter" | "secret"; readonly text: string };

export interface Edits {
  readonly wording: Wording;
  /** Each with its step's index. */
  readonly changes: readonly (readonly [number, Change])[];
}

export interface Highlight {
  readonly number: number;
  /** Left, top, width and height, in fractions of the screenshot. */
  readonly area: readonly number[];
}

export interface Review {
  readonly demonstration: DemonstrationInfo;
  /** One for each step. */
  readonly screenshots: readonly (Highlight | null)[];
  readonly edits: Edits;
  readonly proposal: Wording | null;
}

export interface Draft {
  readonly skill: SkillInfo;
  /** The numbers of the steps that still need a value. */
  readonly undecided: readonly number[];
}
