// Makes the classes of ../api.ts. Each is made when first used, since a script needs few of them.

/** The apiVersion, the kinds, and the other types. Names are separated by spaces. */
type Names = [apiVersion: string, kinds: string, others: string];

function kindClass(apiVersion: string, kind: string) {
  return class {
    constructor(name: string, desc: any = {}) {
      if (typeof name !== 'string') throw new TypeError(`new ${kind}(name, fields) needs a name first`);
      Object.assign(this, { apiVersion, kind, metadata: {} }, desc, { apiVersion, kind, metadata: { ...desc.metadata, name } });
    }
  };
}

function plainClass() {
  return class {
    // A template, such as a PodTemplateSpec, may be given a name first.
    constructor(first?: any, desc?: any) {
      Object.assign(this, typeof first === 'string' ? { ...desc, metadata: { ...desc?.metadata, name: first } } : first);
    }
  };
}

function lazily(owner: object, key: string, make: () => unknown): void {
  let value: unknown;
  Object.defineProperty(owner, key, { enumerable: true, get: () => (value ??= make()) });
}

function version([apiVersion, kinds, others]: Names): object {
  const classes = {};
  const named = (made: object, name: string) => Object.defineProperty(made, 'name', { value: name });
  for (const name of kinds ? kinds.split(' ') : []) lazily(classes, name, () => named(kindClass(apiVersion, name), name));
  for (const name of others ? others.split(' ') : []) lazily(classes, name, () => named(plainClass(), name));
  return classes;
}

export function group(versions: Record<string, Names>): any {
  const made = {};
  for (const name in versions) lazily(made, name, () => version(versions[name]));
  return made;
}
