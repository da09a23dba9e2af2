// What the code of -c can use without an import.
export { Encoding, Format, log, print, read, write } from '../index';
export { dir, info } from '../fs';
export { param } from '../param';
