import { merge } from '@jkcfg/std/merge';
import { iterateContainers, type Resource } from './resources';

export type Transform = (resource: Resource) => Resource;

/** Merges a patch into the object of the same apiVersion, kind, name and namespace. */
export function patchResource(patch: Resource): Transform {
  const identity = (r: Resource) => JSON.stringify([r.apiVersion, r.kind, r.metadata?.name, r.metadata?.namespace]);
  const target = patch.apiVersion && patch.kind && patch.metadata?.name && identity(patch);
  return (resource) => (identity(resource) === target ? merge(resource, patch) : resource);
}

export interface CommonMetadata {
  commonLabels?: Record<string, string> | null;
  commonAnnotations?: Record<string, string> | null;
  namespace?: string | null;
}

/** Sets an object's own metadata, but not that of its templates. */
export function commonMetadata({ commonLabels, commonAnnotations, namespace }: CommonMetadata): Transform {
  const given = Object.entries({ labels: commonLabels, annotations: commonAnnotations, namespace }).filter(([, value]) => value != null);
  // Each object gets a copy, so that a later change to one leaves the others alone.
  const patch = JSON.stringify(given.length > 0 ? { metadata: Object.fromEntries(given) } : {});
  return (resource) => merge(resource, JSON.parse(patch));
}

/** Changes the image of each of an object's containers, in place. */
export function rewriteImageRefs(rewrite: (image: string) => string): Transform {
  return (resource) => {
    for (const container of iterateContainers(resource)) {
      if (container.image !== undefined) container.image = rewrite(container.image);
    }
    return resource;
  };
}
