import { Format, parse } from './index';

/** Returns its arguments as they come back from the engine. */
export function echoSync(...values: any[]): any[] {
  return parse(JSON.stringify(values.map((v) => (v instanceof Uint8Array ? [...v] : v))), Format.JSON);
}

export async function echo(...values: any[]): Promise<any[]> {
  return echoSync(...values);
}
