type Tree = Record<string, any>;

const isTree = (value: unknown): value is Tree => typeof value === 'object' && value !== null && !Array.isArray(value);
const isNamedList = (value: unknown): value is Tree[] => Array.isArray(value) && value.every((element) => element?.name);
const byName = (list: Tree[] = []) => Object.fromEntries(list.map((element) => [element.name, element]));

/** The runner's annotations are no edit. */
const isBookkeeping = (key: string) => /^(internal\.)?config\.(kubernetes|k8s)\.io\/(path|index|id)$/.test(key);

function canonical(value: unknown): string | undefined {
  return JSON.stringify(value, (key, inner) => {
    if (!isTree(inner)) return inner;
    const entries = Object.entries(inner).filter(([name]) => !isBookkeeping(name)).sort(([a], [b]) => (a < b ? -1 : 1));
    return key === 'annotations' && entries.length === 0 ? undefined : Object.fromEntries(entries);
  });
}

/** Makes in local the changes that lead from before to after. Where both have changed one value, local wins and conflict is told. */
export function merge(before: any, local: any, after: any, conflict: (field: string) => void, path: string[] = []): any {
  if (canonical(before) === canonical(after) || canonical(local) === canonical(after)) return local;
  if (isTree(local) && (isTree(after) || path.at(-1) === 'annotations')) {
    const keys = new Set([...Object.keys(local), ...Object.keys(after ?? {})]);
    const entries = [...keys].map((key) => [key, merge(before?.[key], local[key], after?.[key], conflict, [...path, key])]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  if (canonical(before) === canonical(local)) return after;
  if (isNamedList(local) && isNamedList(after)) return Object.values(merge(byName(before), byName(local), byName(after), conflict, path));
  conflict(path.join('.'));
  return local;
}
