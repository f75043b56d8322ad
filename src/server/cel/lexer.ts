import { SourceError } from './syntax.ts';

export interface Token {
  readonly is: 'word' | 'sign' | 'int' | 'uint' | 'double' | 'quoted' | 'end';
  readonly text: string;
  readonly offset: number;
}

const quoted = (quote: string): string =>
  [
    String.raw`[rR](?:${quote}{3}[^]*?${quote}{3}|${quote}[^${quote}\n\r]*${quote})`,
    String.raw`${quote}{3}(?:\\[^]|[^\\])*?${quote}{3}`,
    String.raw`${quote}(?:\\.|[^\\${quote}\n\r])*${quote}`,
  ].join('|');

const forms = [
  ['space', /\s+|\/\/.*/],
  ['quoted', new RegExp(`[bB]?(?:${quoted('"')}|${quoted("'")})`)],
  ['word', /[A-Za-z_]\w*/],
  ['double', /\d*\.\d+(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+/],
  ['uint', /(?:0x[\da-fA-F]+|\d+)[uU]/],
  ['int', /0x[\da-fA-F]+|\d+/],
  ['sign', /[=!<>]=|&&|\|\||[-+*/%!<>?:.,()[\]{}]/],
] as const;

export function tokenize(source: string): Token[] {
  const anyForm = new RegExp(forms.map(([, form]) => `(${form.source})`).join('|'), 'y');
  const tokens: Token[] = [];
  for (let offset = 0; offset < source.length; offset = anyForm.lastIndex) {
    const match = anyForm.exec(source);
    const is = forms.find((_, index) => match?.[index + 1] !== undefined)?.[0];
    if (!match || !is) {
      throw new SourceError(offset, `Syntax error: token recognition error at: '${source.slice(offset, offset + 20)}'`);
    }
    if (is !== 'space') tokens.push({ is, text: match[0], offset });
  }
  return tokens;
}

const escapeSequence = /(\\(?:[xX][\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|[^]))/;
const controlCodes: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

/** The string or the bytes that a quoted token stands for. */
export function unquote({ text, offset }: Token): string | Buffer {
  const [opening = '', bytes, raw, quote = ''] = /^(b?)(r?)('''|"""|'|")/i.exec(text) ?? [];
  const body = text.slice(opening.length, -quote.length);
  const pieces = (raw ? [body] : body.split(escapeSequence)).map((piece, index) => {
    if (index % 2 === 0) return Buffer.from(piece);
    const code = codeOf(piece.slice(1));
    if (code === undefined || code > 0x10ffff || (bytes && /^.u/i.test(piece)))
      throw new SourceError(offset, `Syntax error: invalid escape sequence '${piece}'`);
    return bytes ? Buffer.of(code) : Buffer.from(String.fromCodePoint(code));
  });
  return bytes ? Buffer.concat(pieces) : Buffer.concat(pieces).toString();
}

function codeOf(escaped: string): number | undefined {
  if (escaped.length === 1) return '\\?"\'`'.includes(escaped) ? escaped.charCodeAt(0) : controlCodes[escaped];
  return /^\d/.test(escaped) ? Number.parseInt(escaped, 8) : Number.parseInt(escaped.slice(1), 16);
}
