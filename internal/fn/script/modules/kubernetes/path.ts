export const basename = (path: string): string => path.replace(/^.*\//s, '');

export const dirname = (path: string): string => path.replace(/\/?[^/]*$/, '');
