/** A Kubernetes object of any kind. */
export interface Resource {
  apiVersion: string;
  kind: string;
  metadata: {
    name?: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: any;
  };
  [field: string]: any;
}

/** Yields the init containers and then the containers of a Pod, or of a pod or job template. */
export function* iterateContainers(resource: { kind?: string; spec?: any }): IterableIterator<any> {
  const { spec } = resource;
  for (const pod of [resource.kind === 'Pod' && spec, spec?.template?.spec, spec?.jobTemplate?.spec?.template?.spec]) {
    yield* pod?.initContainers ?? [];
    yield* pod?.containers ?? [];
  }
}
