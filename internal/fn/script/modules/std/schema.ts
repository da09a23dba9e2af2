// Validation by JSON Schema, drafts 4 to 7. A $ref may name a file, but not a URL.
import { host, toJSON } from './internal/host';

export interface Location { line: number; column: number }

export interface ValidationError { msg: string; path?: string; start?: Location; end?: Location }

export type ValidationResult = 'ok' | ValidationError[];

function result(problems: string): ValidationResult {
  return problems === '[]' ? 'ok' : JSON.parse(problems);
}

export function validateWithObject(value: any, schema: object): ValidationResult {
  return result(host.validate(toJSON(value), toJSON(schema)));
}

export function validateWithFile(value: any, path: string): Promise<ValidationResult> {
  return validateWithResource(value, path, '');
}

/** Takes the schema from a module's directory. `withModuleRef` gives the module. */
export async function validateWithResource(value: any, path: string, module: string): Promise<ValidationResult> {
  return result(host.validateByFile(toJSON(value), path, module));
}
