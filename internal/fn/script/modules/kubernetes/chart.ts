// A small Helm: objects made from default values, and from the parameters below `values`.
import * as std from '@jkcfg/std';
import * as fs from '@jkcfg/std/fs';
import { merge } from '@jkcfg/std/merge';
import { valuesForGenerate } from './generate';
import type { Resource } from './resources';

type Render = (values: any) => Resource[] | Promise<Resource[]>;

/** A template engine, such as Handlebars.compile. */
type Compile = (template: string) => (context: { values: any }) => string;

interface Params { Object(path: string, fallback: object): object | undefined }

interface Files { read(path: string, options: std.ReadOptions): Promise<any>; dir(path: string): fs.Directory }

/** `params` is the module @jkcfg/std/param. */
export async function chart(render: Render, defaults: object | Promise<object>, params: Params): Promise<Resource[]> {
  return render(merge(await defaults, params.Object('values', {})));
}

export function generateChart(render: Render, defaults: object | Promise<object>, params: Params) {
  return valuesForGenerate(chart(render, defaults, params));
}

/** Renders the .yaml files of a directory beside a module. `files` is its @jkcfg/std/resource. */
export function loadModuleTemplates(compile: Compile, files: Files, path = 'templates'): Render {
  return async (values) => {
    const names = files.dir(path).files.filter((file) => !file.isdir && file.name.endsWith('.yaml'));
    const templates = await Promise.all(names.map((file) => files.read(file.path, { encoding: std.Encoding.String })));
    return templates.flatMap((template) => std.parse(compile(template)({ values }), std.Format.YAMLStream));
  };
}

/** Renders the .yaml files of a directory below the input directory. */
export function loadTemplates(compile: Compile, path = 'templates'): Render {
  return loadModuleTemplates(compile, { read: std.read, dir: fs.dir }, path);
}
