import { host } from './internal/host';

export class FileInfo {
  constructor(public name: string, public path: string, public isdir: boolean) {}
}

export class Directory {
  constructor(public name: string, public path: string, public files: FileInfo[]) {}
}

export interface Options {
  /** From `withModuleRef`: looks in that module's directory. */
  module?: string;
}

const revive = (f: FileInfo) => new FileInfo(f.name, f.path, f.isdir);

export function info(path: string, options: Options = {}): FileInfo {
  return revive(JSON.parse(host.info(path, options.module ?? '')));
}

/** Lists a directory by name, without its symbolic links. */
export function dir(path: string, options: Options = {}): Directory {
  const files = JSON.parse(host.list(path, options.module ?? '')).map(revive);
  return new Directory(info(path, options).name, path, files);
}

export function join(base: string, name: string): string {
  return `${base}/${name}`;
}

export interface WalkOpts {
  /** Says whether to enter a directory. */
  pre?: (directory: FileInfo) => boolean;
  /** Is called on leaving one. */
  post?: () => void;
}

/** Yields everything below a directory, each directory before its content. */
export function* walk(path: string, options: WalkOpts = {}): IterableIterator<FileInfo> {
  for (const file of dir(path).files) {
    yield file;
    if (file.isdir && (!options.pre || options.pre(file))) {
      yield* walk(file.path, options);
      options.post?.();
    }
  }
}
