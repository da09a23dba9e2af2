import type { Resource } from './resources';

export interface Options {
  /** A directory for all the files. */
  prefix?: string;
  /** Puts each object in a directory named for its namespace. The default is true. */
  namespaceDirs?: boolean;
}

/** Returns objects as `jk generate` wants them, each in [prefix/][namespace/]name-kind.yaml. */
export async function valuesForGenerate(resources: Resource[] | Promise<Resource[]>, options: Options = {}) {
  const { prefix, namespaceDirs = true } = options;
  return (await resources).map((value) => {
    const { name, namespace } = value.metadata;
    const parts = [prefix, namespaceDirs && namespace, `${name}-${value.kind.toLowerCase()}.yaml`];
    return { file: parts.filter(Boolean).join('/'), value };
  });
}
