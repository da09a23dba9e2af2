// A small kustomize: bases, resources, generators, patches and common metadata.
import { Encoding, Format, read } from '@jkcfg/std';
import { ascii2bytes, encode } from './base64';
import { valuesForGenerate } from './generate';
import { basename } from './path';
import type { Resource } from './resources';
import { commonMetadata, patchResource, type CommonMetadata, type Transform } from './transform';

export interface DataSource { name: string; files?: string[]; literals?: string[] }

export interface Overlay extends CommonMetadata {
  bases?: string[];
  resources?: string[];
  patches?: string[];
  configMapGenerator?: DataSource[];
  secretGenerator?: DataSource[];
  generatedResources?: (Resource | Resource[] | Promise<Resource | Resource[]>)[];
  transformations?: Transform[];
}

async function dataObject(kind: 'ConfigMap' | 'Secret', dir: string, { name, files = [], literals = [] }: DataSource): Promise<Resource> {
  const secret = kind === 'Secret';
  const data: Record<string, string> = {};
  for (const literal of literals) {
    const [key, ...rest] = literal.split('=');
    if (rest.length === 0) throw new Error(`a literal of ${kind} ${name} is not key=value`);
    data[key] = secret ? encode(ascii2bytes(rest.join('='))) : rest.join('=');
  }
  for (const file of files) {
    const content = await read(`${dir}/${file}`, { encoding: secret ? Encoding.Bytes : Encoding.String });
    data[basename(file)] = secret ? encode(content) : content;
  }
  return { apiVersion: 'v1', kind, metadata: { name }, data };
}

/** Returns an overlay's objects. Its paths are from `dir`, and each base is a directory that holds `options.file`. */
export async function overlay(dir: string, config: Overlay, options: { file?: string } = {}): Promise<Resource[]> {
  const { file = 'kustomization.yaml' } = options;
  const documents = async (names: string[] = []): Promise<Resource[]> => (
    (await Promise.all(names.map((name) => read(`${dir}/${name}`, { format: Format.YAMLStream })))).flat()
  );
  const parts = await Promise.all([
    ...config.generatedResources ?? [],
    ...(config.bases ?? []).map(async (base) => overlay(`${dir}/${base}`, await read(`${dir}/${base}/${file}`), options)),
    documents(config.resources),
    ...(config.configMapGenerator ?? []).map((source) => dataObject('ConfigMap', dir, source)),
    ...(config.secretGenerator ?? []).map((source) => dataObject('Secret', dir, source)),
  ]);
  const steps = [...config.transformations ?? [], ...(await documents(config.patches)).map(patchResource), commonMetadata(config)];
  return parts.flat().map((resource) => steps.reduce((r, step) => step(r), resource));
}

/** Returns the objects of the kustomization.yaml in a directory. */
export function kustomization(dir: string): Promise<Resource[]> {
  return overlay('.', { bases: [dir] });
}

export function generateKustomization(dir: string) {
  return valuesForGenerate(kustomization(dir));
}
