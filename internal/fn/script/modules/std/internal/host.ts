// What the engine offers. It is given values as JSON, and a failure is thrown.
// A name of '' is the standard input or output, and a module of '' the input directory.
interface Host {
  log(value: unknown): void;
  params(): string;
  inputs(): string[];
  readBytes(name: string, module: string): ArrayBuffer;
  readText(name: string, module: string): string;
  readValue(name: string, module: string, format: number): any;
  readInput(name: string): [format: number, documents: unknown[]];
  parse(text: string, format: number): any;
  unparse(value: string, format: number): string;
  write(value: string, name: string, format: number, indent: number, overwrite: number): void;
  /** Prints JSON as it is, with its keys in their order. */
  printJSON(value: string): void;
  info(name: string, module: string): string;
  list(name: string, module: string): string;
  validate(value: string, schema: string): string;
  validateByFile(value: string, name: string, module: string): string;
  validateObject(object: string): string;
  /** Lets the script go on, but fails the run when it ends. */
  reject(file: string, message: string, fix: string): void;
  /** Counts work that must end before the script does. */
  working(change: 1 | -1): void;
}

declare const __host: Host;

export const host = __host;

export function toJSON(value: unknown): string {
  const text = JSON.stringify(value);
  if (text === undefined) throw new TypeError(`cannot write ${value === undefined ? 'undefined' : `a ${typeof value}`}`);
  return text;
}

export function isObject(value: unknown): value is Record<string, any> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
