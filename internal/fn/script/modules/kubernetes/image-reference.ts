const label = '[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?';
const component = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const grammar = new RegExp([
  `^(?:(${label}(?:\\.${label})*(?::\\d+)?)/)?`,
  `(${component}(?:/${component})*)`,
  '(?::(\\w[\\w.-]{0,127}))?',
  '(?:@([a-zA-Z][a-zA-Z0-9]*(?:[-_+.][a-zA-Z][a-zA-Z0-9]*)*:[0-9a-fA-F]{32,}))?$',
].join(''));

/** [domain/]path[:tag][@digest]. The first of several components is always the domain. */
export class ImageReference {
  tag?: string;
  digest?: string;

  constructor(public domain: string | undefined, public path: string, version: { tag?: string; digest?: string } = {}) {
    this.tag = version.tag;
    this.digest = version.digest;
  }

  static fromString(text: string): ImageReference {
    const [, domain, path, tag, digest] = grammar.exec(text) ?? [];
    if (!path) throw new Error(`invalid image reference ${JSON.stringify(text)}`);
    if (new ImageReference(domain, path).toString().length > 255) throw new Error('repository name must not be more than 255 characters');
    return new ImageReference(domain, path, { tag, digest });
  }

  /** The last component of the path. */
  get image(): string {
    return this.path.slice(this.path.lastIndexOf('/') + 1);
  }

  toString(): string {
    const { domain, path, tag, digest } = this;
    return [domain && `${domain}/`, path, tag && `:${tag}`, digest && `@${digest}`].join('');
  }
}
