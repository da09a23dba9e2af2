// Reads from the directory of the module that imports this one.
import * as fs from './fs';
import * as std from './index';

// The bundler fills this in for each importer.
const module: string = '<module>';

export const read = (path: string, options: std.ReadOptions = {}) => std.read(path, { ...options, module });
export const dir = (path: string) => fs.dir(path, { module });
export const info = (path: string) => fs.info(path, { module });
export const withModuleRef = <T>(use: (module: string) => T): T => use(module);
