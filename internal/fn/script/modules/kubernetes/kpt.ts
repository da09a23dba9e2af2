// KRM functions, as kpt, kustomize and `slipway fn` run them: a ResourceList in, and one out.
import { Format, log, read, stdin } from '@jkcfg/std';
import { host, isObject, toJSON } from '@jkcfg/std/internal/host';
import type { Resource } from './resources';

export type { Resource };

export type Severity = 'error' | 'warning' | 'info';

export interface Field { path: string; currentValue?: unknown; proposedValue?: unknown }

export interface Result {
  message: string;
  severity: Severity;
  resourceRef?: { apiVersion: string; kind: string; name?: string; namespace?: string };
  field?: Field;
  file?: { path: string; index: number };
  tags?: Record<string, string>;
}

/** A message is an error. `msg` and `path` are how @jkcfg/std/schema words one. */
export type Problem =
  | string
  | { message: string; severity?: Severity; field?: string | Field; tags?: Record<string, string> }
  | { msg: string; path?: string };

/** undefined, null, true and 'ok' find no fault. */
export type Verdict = void | null | boolean | Problem | (undefined | null | boolean | Problem)[];

type Maybe<T> = T | Promise<T>;

const internal = 'internal.config.kubernetes.io/';

/** Matches the annotations by which a runner knows an item again. */
const bookkeeping = /^(internal\.config\.kubernetes\.io\/.*|config\.kubernetes\.io\/(path|index)|(kustomize\.)?config\.k8s\.io\/id)$/;

function annotation(object: Resource, name: string): string | undefined {
  const all = object.metadata?.annotations;
  return all?.[internal + name] ?? all?.[`config.kubernetes.io/${name}`];
}

function identity({ apiVersion, kind, metadata }: Resource): string {
  return `${apiVersion?.slice(0, apiVersion.indexOf('/') + 1)} ${kind} ${metadata?.namespace ?? ''} ${metadata?.name}`;
}

function checked(object: any, source: string): Resource {
  if (isObject(object) && object.apiVersion && object.kind && object.metadata?.name) return object as Resource;
  throw new TypeError(`${source} gave ${JSON.stringify(object)?.slice(0, 100)}, but an object needs an apiVersion, a kind and a metadata.name`);
}

/** Returns an object with the place of the one that it replaces. */
function inPlaceOf(old: Resource, object: Resource): Resource {
  const kept = Object.entries(old.metadata?.annotations ?? {}).filter(([key]) => bookkeeping.test(key));
  if (kept.length === 0) return object;
  // A path that the object has chosen stands, under either of its keys.
  const path = annotation(object, 'path');
  const moved = path !== undefined && path !== annotation(old, 'path');
  const annotations = { ...Object.fromEntries(kept.filter(([key]) => !moved || !/\/(path|index)$/.test(key))), ...object.metadata.annotations };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export class ResourceList {
  apiVersion = 'config.kubernetes.io/v1';
  kind = 'ResourceList';
  results: Result[] = [];

  constructor(public items: Resource[] = [], public functionConfig?: Resource) {}

  /** Reads the standard input: a ResourceList, a List, a stream of objects, or nothing. */
  static async read(): Promise<ResourceList> {
    const documents: any[] = await read(stdin, { format: Format.YAMLStream });
    const [first] = documents;
    const isList = documents.length === 1 && (first.kind === 'ResourceList' || first.kind === 'List');
    const items = isList ? first.items ?? [] : documents;
    if (!Array.isArray(items) || !items.every(isObject)) throw new TypeError('the standard input is not a ResourceList of objects');
    return new ResourceList(items as Resource[], isList ? first.functionConfig ?? undefined : undefined);
  }

  /** The functionConfig's data if it is a ConfigMap, or else its spec. */
  get config(): Record<string, any> {
    const { functionConfig } = this;
    return (functionConfig?.kind === 'ConfigMap' ? functionConfig.data : functionConfig?.spec) ?? {};
  }

  /** Adds objects. Each replaces any item of its group, kind, namespace and name, and keeps that item's file. */
  add(objects: Resource[]): void {
    const places = new Map(this.items.map((item, i) => [identity(item), i]));
    for (const object of objects) {
      const id = identity(checked(object, 'the generator'));
      const i = places.get(id);
      if (i === undefined) places.set(id, this.items.push(object) - 1);
      else this.items[i] = inPlaceOf(this.items[i], object);
    }
  }

  /** Adds results, about an object if one is given. */
  report(verdict: Verdict, object?: Resource): void {
    for (const problem of Array.isArray(verdict) ? verdict : [verdict]) {
      if (problem !== undefined && problem !== null && problem !== true && problem !== 'ok') {
        this.results.push(toResult(problem === false ? 'the object is not valid' : problem, object));
      }
    }
  }

  /** Writes the standard output. If a result is an error, the script's exit code is 1. */
  write(): void {
    const { apiVersion, kind, items, results } = this;
    host.printJSON(toJSON({ apiVersion, kind, items, results: results.length > 0 ? results : undefined }));
    for (const { severity = 'error', message, resourceRef: ref, field, file } of results) {
      const subject = [ref && `${ref.kind} ${ref.name}`, field?.path].filter(Boolean).map((part) => `${part}: `).join('');
      if (severity === 'error') host.reject(file?.path ?? '', subject + message, '');
    }
  }
}

function toResult(problem: any, object?: Resource): Result {
  const { msg, path, message = msg, severity = 'error', field = path, tags } = typeof problem === 'string' ? { message: problem } as any : problem;
  if (typeof message !== 'string' || !['error', 'warning', 'info'].includes(severity)) {
    throw new TypeError(`${JSON.stringify(problem)} is no result: give a message, or { message, severity, field } with a severity of error, warning or info`);
  }
  const file = object && annotation(object, 'path');
  return {
    message,
    severity,
    resourceRef: object && { apiVersion: object.apiVersion, kind: object.kind, name: object.metadata?.name, namespace: object.metadata?.namespace },
    field: typeof field === 'string' ? { path: field } : field,
    file: file ? { path: file, index: Number(annotation(object, 'index') ?? 0) } : undefined,
    tags,
  };
}

let steps: Promise<ResourceList> | undefined;
let waiting = 0;

/** Runs a step on the ResourceList. Steps run in the order of their calls, and the list is written after the last. */
export async function run(step: (list: ResourceList) => Maybe<void>): Promise<void> {
  if (steps && waiting === 0) throw new Error('the ResourceList is already written: call each step without await');
  waiting++;
  host.working(1);
  steps = (steps ?? ResourceList.read()).then(async (list) => {
    await step(list);
    host.working(-1);
    if (--waiting === 0) list.write();
    return list;
  });
  await steps;
}

/** Calls back for each item, and names the one at which that throws. */
async function each<T>(items: Resource[], call: (object: Resource) => Maybe<T>, use: (result: T, object: Resource) => void): Promise<void> {
  for (const object of items) {
    try {
      const result = call(object);
      use(result instanceof Promise ? await result : result, object);
    } catch (error) {
      log(`The script failed at ${object.kind} ${object.metadata?.name}.`);
      throw error;
    }
  }
}

/** Adds the objects that `generate` returns to the input. */
export function generator<Config = Record<string, any>>(
  generate: (config: Config, list: ResourceList) => Maybe<Resource | Resource[] | void>,
): Promise<void> {
  return run(async (list) => list.add([(await generate(list.config as Config, list)) ?? []].flat()));
}

/** Replaces each object with what `transform` returns. undefined keeps it, with any changes, and null deletes it. */
export function transformer<Config = Record<string, any>>(
  transform: (object: Resource, config: Config, list: ResourceList) => Maybe<Resource | null | void>,
): Promise<void> {
  return run(async (list) => {
    const config = list.config as Config;
    const changes = new Map<Resource, Resource | null>();
    await each([...list.items], (object) => transform(object, config, list), (result, object) => {
      if (result === null) changes.set(object, null);
      else if (result !== undefined && result !== object) changes.set(object, inPlaceOf(object, checked(result, 'the transformer')));
    });
    list.items = list.items.filter((object) => changes.get(object) !== null).map((object) => changes.get(object) ?? object);
  });
}

/** Reports what `validate` returns for each object. */
export function validator<Config = Record<string, any>>(
  validate: (object: Resource, config: Config, list: ResourceList) => Maybe<Verdict>,
): Promise<void> {
  return run((list) => {
    const config = list.config as Config;
    return each(list.items, (object) => validate(object, config, list), (verdict, object) => list.report(verdict, object));
  });
}
