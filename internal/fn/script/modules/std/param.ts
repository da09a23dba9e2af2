// The values of -p and -f. A path such as 'a.b' looks inside objects.
import { host, isObject } from './internal/host';

let given: object | undefined;

function lookUp(path: string): unknown {
  let value: unknown = given ??= JSON.parse(host.params()) ?? {};
  for (const key of path === '' ? [] : path.split('.')) {
    value = isObject(value) && {}.hasOwnProperty.call(value, key) ? value[key] : undefined;
  }
  return value ?? undefined;
}

function getter<T>(type: string, convert: (value: unknown, fallback?: T) => T | undefined) {
  function get(path: string, fallback: T): T;
  function get(path: string, fallback?: T): T | undefined;
  function get(path: string, fallback?: T): T | undefined {
    const value = lookUp(path);
    if (value === undefined) return fallback;
    const converted = convert(value, fallback);
    if (converted === undefined) throw new TypeError(`parameter ${path} is ${JSON.stringify(value)}, which is not ${type}`);
    return converted;
  }
  return get;
}

function over(base: unknown, value: unknown): unknown {
  if (!isObject(base) || !isObject(value)) return value;
  const merged = { ...base };
  for (const key in value) merged[key] = over(base[key], value[key]);
  return merged;
}

const boolean = getter<boolean>('a boolean', (value) => {
  if (typeof value !== 'string') return typeof value === 'boolean' ? value : undefined;
  return /^(1|t|true)$/i.test(value) || (/^(0|f|false)$/i.test(value) ? false : undefined);
});

const number = getter<number>('a number', (value) => {
  const n = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
  return typeof n === 'number' && !isNaN(n) ? n : undefined;
});

const string = getter<string>('a string', (value) => (typeof value === 'string' ? value : undefined));

/** Merges the parameter over the fallback. */
const object = getter<Record<string, any>>('an object', (value, fallback) => (
  isObject(value) ? JSON.parse(JSON.stringify(over(fallback, value))) : undefined
));

export function all(): Record<string, any> {
  return object('', {});
}

export { boolean as Boolean, number as Number, string as String, object as Object };

export const param = { all, Boolean: boolean, Number: number, String: string, Object: object };
