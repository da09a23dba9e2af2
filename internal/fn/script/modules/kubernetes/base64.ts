const digits = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';

export function encode(bytes: ArrayLike<number>): string {
  const out: string[] = [];
  for (let i = 0; i < bytes.length; i += 3) {
    const bits = (bytes[i] << 16) | ((bytes[i + 1] ?? 0) << 8) | (bytes[i + 2] ?? 0);
    for (let d = 0; d < 4; d++) out.push(d <= bytes.length - i ? digits[(bits >> (18 - 6 * d)) & 63] : '=');
  }
  return out.join('');
}

/** Returns text as UTF-8, of which ASCII is part. */
export function ascii2bytes(text: string): number[] {
  return (encodeURIComponent(text).match(/%..|./g) ?? []).map((c) => (c.length > 1 ? parseInt(c.slice(1), 16) : c.charCodeAt(0)));
}
