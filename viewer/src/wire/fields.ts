import type { Problem } from "../state.ts";
import { FormatError, Reader } from "./bytes.ts";

const MAX_TEXT_LENGTH = 8192;
export const MAX_LIST_LENGTH = 64;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The fields of a message or record. Trailing fields that an older peer omitted read as zero or empty. */
export class Fields extends Reader {
  override uint(): number {
    return this.remaining === 0 ? 0 : super.uint();
  }

  text(): string {
    const bytes = this.bytes();
    if (bytes.length > MAX_TEXT_LENGTH) throw new FormatError(`a text is longer than ${MAX_TEXT_LENGTH} bytes`);
    try {
      return utf8.decode(bytes);
    } catch {
      throw new FormatError("a text is not UTF-8");
    }
  }

  record<T>(read: (fields: Fields) => T): T {
    return read(new Fields(this.bytes()));
  }

  optional<T>(read: (fields: Fields) => T): T | null {
    return this.bool() ? this.record(read) : null;
  }

  records<T>(read: (fields: Fields) => T): T[] {
    return this.list(() => this.record(read));
  }

  texts(): string[] {
    return this.list(() => this.text());
  }

  private list<T>(readItem: () => T): T[] {
    const length = this.uint();
    if (length > MAX_LIST_LENGTH) throw new FormatError(`a list has more than ${MAX_LIST_LENGTH} items`);
    return Array.from({ length }, () => {
      if (this.remaining === 0) throw new FormatError("a list ends too early");
      return readItem();
    });
  }
}

export const readProblem = (f: Fields): Problem => ({ code: f.text(), message: f.text(), hint: f.text() });
