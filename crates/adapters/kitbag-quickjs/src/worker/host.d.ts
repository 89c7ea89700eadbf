// What the worker gives the two scripts beside this file, and what QuickJS has beyond the standard library's types.

interface Host {
  /** Sends one event to the parent. */
  emit(line: string): void;
  loadWeb(): (host: Host) => Record<string, unknown>;
  parseUrl(text: string, base?: string): string | undefined;
  encodeQuery(pairs: [string, string][]): string;
  decodeQuery(query: string): [string, string][];
  encodeText(text: string): number[];
  decodeText(bytes: number[]): string;
}

interface Fault {
  code: string;
  message: string;
  line?: number;
  status?: number;
  hint?: string;
}

interface JSON {
  rawJSON(text: string): object;
}
