import { log } from '@jkcfg/std';
import { host, isObject, toJSON } from '@jkcfg/std/internal/host';
import type { ValidationResult } from '@jkcfg/std/schema';

const unknownKinds = new Set<string>();

/** Checks an object against slipway's version of Kubernetes. A kind that it lacks passes, with a line that says so. */
export default async function validate(value: any): Promise<ValidationResult> {
  if (!isObject(value) || !value.apiVersion || !value.kind) return [{ msg: 'a Kubernetes object needs an apiVersion and a kind' }];
  const problems = JSON.parse(host.validateObject(toJSON(value)));
  const kind = `${value.kind} of ${value.apiVersion}`;
  if (problems === null && !unknownKinds.has(kind)) {
    unknownKinds.add(kind);
    log(`${kind} was not checked: there is no schema for it`);
  }
  return problems?.length ? problems : 'ok';
}

/** The version has no effect, since there is one set of schemas. */
export function validateSchema(_version: string, value: any): Promise<ValidationResult> {
  return validate(value);
}
