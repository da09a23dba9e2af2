// jk generate, transform and validate. Each is given the script's default export, and its flags.
import { Format, Overwrite, log, stdout, write, type WriteOptions } from '../index';
import type { ValidationError } from '../schema';
import { host, isObject } from './host';

interface Flags { stdout: boolean; overwrite: boolean; inPlace: boolean; strict: boolean }

interface File extends WriteOptions {
  path: string;
  value: any;
  validate?: (value: any) => unknown;
}

/** The engine's mode that passes over a file with the same content, and refuses any other that exists. */
const onlyEqual: number = 3;

const shape = "export default [{ path: 'app.yaml', value: { ... } }], or a promise of that, or a function that returns either";

function problems(result: unknown): ValidationError[] {
  if (result === true || result === 'ok') return [];
  if (result === false) return [{ msg: 'value not valid' }];
  return [result].flat().map((problem) => {
    if (typeof problem === 'string') return { msg: problem };
    if (isObject(problem) && 'msg' in problem) return problem as ValidationError;
    throw new TypeError(`a validation gave ${JSON.stringify(problem)}: it must give a boolean, 'ok', a message, { msg }, or an array of the last two`);
  });
}

const describe = (p: ValidationError) => (p.path ? `${p.msg} at ${p.path}` : p.msg);

function locate(file: string, { start, end }: ValidationError): string {
  const range = start && [start, end].flatMap((at) => (at ? `${at.line}.${at.column}` : [])).join('-');
  return range ? `${file}:${range}` : file;
}

function formatOf({ path, value, format }: File): Format {
  if (format) return format;
  if (typeof value === 'string') return Format.Raw;
  if (/\.ya?ml$/i.test(path)) return Format.YAML;
  return /\.(hcl|tf)$/i.test(path) ? Format.HCL : Format.JSON;
}

function streamOf(format: Format): Format | undefined {
  if (format === Format.YAML || format === Format.YAMLStream) return Format.YAMLStream;
  return format === Format.JSON || format === Format.JSONStream ? Format.JSONStream : undefined;
}

/** Prints files as one stream. */
function printAll(files: File[]): void {
  if (files.length === 0) return;
  const format = formatOf(files[0]);
  const stream = streamOf(format);
  const odd = files.slice(1).find((file) => !stream || streamOf(formatOf(file)) !== stream);
  if (odd) {
    const both = `${files[0].path} (${Format[format]}) and ${odd.path} (${Format[formatOf(odd)]})`;
    host.reject('', `${both} cannot be printed as one stream`, 'make all YAML or all JSON, or write files in place of --stdout');
  } else if (stream) {
    write(files.flatMap((file) => (formatOf(file) === stream ? file.value : [file.value])), stdout, { format: stream });
  } else {
    write(files[0].value, stdout, { format });
  }
}

export async function generate(definition: unknown, flags: Flags): Promise<void> {
  const entries = await (typeof definition === 'function' ? definition() : definition);
  if (!Array.isArray(entries)) return host.reject('', 'the default export is not an array', shape);
  const files: File[] = [];
  for (const [i, entry] of entries.entries()) {
    const path = entry?.file ?? entry?.path;
    if (typeof path !== 'string') return host.reject('', `element ${i} of the default export has no path`, shape);
    files.push({ ...entry, path, value: entry.value });
  }
  (await Promise.all(files.map((file) => file.value))).forEach((value, i) => { files[i].value = value; });
  let valid = true;
  for (const file of files) {
    const found = file.value === undefined ? [{ msg: 'this entry has no value' }] : problems(file.validate ? await file.validate(file.value) : true);
    for (const problem of found) {
      host.reject(locate(file.path, problem), describe(problem), 'correct the script, or its parameters');
      valid = false;
    }
  }
  if (!valid) return;
  if (flags.stdout) return printAll(files);
  const overwrite = flags.overwrite ? Overwrite.Write : onlyEqual;
  for (const file of files) write(file.value, file.path, { overwrite, ...file });
}

function asFunction(exported: unknown): (value: any) => unknown {
  if (typeof exported !== 'function') throw new TypeError('the default export must be a function, which is given each document');
  return exported as (value: any) => unknown;
}

export async function transform(exported: unknown, flags: Flags): Promise<void> {
  const change = asFunction(exported);
  const files: File[] = [];
  for (const path of new Set(host.inputs())) {
    const [format, documents] = host.readInput(path);
    // A file that would say the same is left alone.
    const before = flags.inPlace && path !== '-' ? JSON.stringify(documents) : '';
    const value = [];
    for (const document of documents) {
      const changed = await change(document);
      value.push(changed === undefined ? document : changed);
    }
    if (!before || before !== JSON.stringify(value)) files.push({ path, format, value });
  }
  if (flags.stdout) return printAll(files);
  for (const { path, format, value } of files) {
    write(value, path === '-' ? stdout : path, { format, overwrite: flags.overwrite ? Overwrite.Write : Overwrite.Err });
  }
}

export async function validate(exported: unknown, flags: Flags): Promise<void> {
  const check = asFunction(exported);
  for (const path of new Set(host.inputs())) {
    const name = path === '-' ? '<stdin>' : path;
    let valid = true;
    for (const document of host.readInput(path)[1]) {
      for (const problem of problems(await check(document))) {
        if (flags.strict) host.reject(locate(name, problem), describe(problem), '');
        else log(`${locate(name, problem)}: ${describe(problem)}`);
        valid = false;
      }
    }
    if (valid) log(`${name}: ok`);
  }
}
