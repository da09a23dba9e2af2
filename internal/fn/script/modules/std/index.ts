import { host, toJSON } from './internal/host';

export enum Format { FromExtension, JSON, YAML, Raw, YAMLStream, JSONStream, HCL }

/** What `read` gives: a Uint8Array, a string, or a parsed value. */
export enum Encoding { Bytes, String, JSON }

/** What `write` does to a file that exists. */
export enum Overwrite { Skip, Write, Err }

export const stdin: unique symbol = Symbol('<stdin>');
export const stdout: unique symbol = Symbol('<stdout>');

export interface ReadOptions {
  encoding?: Encoding;
  format?: Format;
  /** From `withModuleRef`: reads from that module's directory. */
  module?: string;
}

export interface WriteOptions {
  format?: Format;
  /** For JSON and HCL. The default is 2. */
  indent?: number;
  /** The default is true. */
  overwrite?: Overwrite | boolean;
}

function nameOf(path: unknown, stream: symbol): string {
  if (path === stream) return '';
  if (typeof path !== 'string') throw new TypeError(`a path must be a string, not ${String(path)}`);
  return path;
}

/** Reads a file below the input directory. The stream formats give an array of documents. */
export async function read(path: string | typeof stdin = stdin, options: ReadOptions = {}): Promise<any> {
  const { encoding = Encoding.JSON, format = Format.FromExtension, module = '' } = options;
  const name = nameOf(path, stdin);
  switch (encoding) {
    case Encoding.Bytes: return new Uint8Array(host.readBytes(name, module));
    case Encoding.String: return host.readText(name, module);
    default: return host.readValue(name, module, format);
  }
}

/** Writes a file below the output directory, once the whole script has succeeded. */
export function write(value: any, path: string | typeof stdout = stdout, options: WriteOptions = {}): void {
  const { format = Format.FromExtension, indent = 2, overwrite = true } = options;
  const text = format === Format.Raw && value !== undefined ? String(value) : toJSON(value);
  host.write(text, nameOf(path, stdout), format, indent, Number(overwrite));
}

/** Writes to the standard output. */
export function print(value?: any, options: WriteOptions = {}): void {
  if (value === undefined) write(arguments.length > 0 ? 'undefined' : '');
  else write(value, stdout, options);
}

/** Writes a line to the standard error. */
export function log(value: any): void {
  host.log(value);
}

export function parse(text: string, format: Format = Format.FromExtension): any {
  return host.parse(text, format);
}

export function stringify(value: any, format: Format = Format.FromExtension): string {
  return host.unparse(toJSON(value), format);
}
