import { isObject } from './internal/host';

export type Rule = (a: any, b: any) => any;

/** Rules have the shape of the data. An object among them stands for `deep` of it. */
export interface Rules { [key: string]: Rule | Rules }

function ruleFor(rules: Rules | undefined, key: string): Rule {
  const rule = rules && Object.hasOwn(rules, key) ? rules[key] : undefined;
  if (rule === undefined) return merge;
  if (typeof rule === 'function') return rule;
  if (isObject(rule)) return deep(rule);
  throw new TypeError(`merge: the rule for ${key} must be a function or an object`);
}

function mergeKeys(a: Record<string, any>, b: Record<string, any>, rules?: Rules): Record<string, any> {
  const merged = { ...a };
  for (const key of Object.keys(b)) {
    const value = ruleFor(rules, key)(Object.hasOwn(a, key) ? a[key] : undefined, b[key]);
    Object.defineProperty(merged, key, { value, enumerable: true, writable: true, configurable: true });
  }
  return merged;
}

const kindOf = (value: unknown) => (value === null ? 'null' : typeof value);

/** Returns b merged over a, changing neither. Objects merge key by key; for the rest, b wins. */
export function merge(a: any, b: any, rules?: Rule | Rules): any {
  if (a === undefined || (a === null && typeof b === 'object')) return b;
  if (kindOf(a) !== kindOf(b) && !(Array.isArray(a) && b === null)) {
    throw new TypeError(`merge cannot combine values of types ${kindOf(a)} and ${kindOf(b)}`);
  }
  if (typeof rules === 'function') return rules(a, b);
  return isObject(a) ? mergeKeys(a, b, rules) : b;
}

/** Merges two objects by rules. */
export function deep(rules?: Rules): Rule {
  return (a, b) => {
    if (!isObject(a) || !isObject(b)) throw new TypeError('deep: input value is not an object');
    return mergeKeys(a, b, rules);
  };
}

export const first = (): Rule => (a) => a;

export const replace = (): Rule => (_, b) => b;

/** Merges two arrays of objects: those that agree on a key in place, and the rest of b at the end. */
export function deepWithKey(key: string, rules?: Rules): Rule {
  return (a, b) => {
    if (!Array.isArray(a) || !Array.isArray(b)) throw new TypeError('deepWithKey: input is not an array');
    const places = new Map<unknown, number>();
    a.forEach((item, i) => places.has(item[key]) || places.set(item[key], i));
    const merged = [...a];
    for (const item of b) {
      const i = places.get(item[key]);
      if (i === undefined) merged.push(item);
      else merged[i] = mergeKeys(a[i], item, rules);
    }
    return merged;
  };
}
