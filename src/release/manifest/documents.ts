// Each document is parsed by itself, as kubectl does, so that a bad one hides no other.
import { YAMLException } from 'js-yaml';
import { parseYamlDocuments } from '../../api/yaml.ts';
import { messageOf } from '../../base/errors.ts';
import { parseJson } from '../../base/json.ts';
import { type FieldPath, linesBefore, offsetOf } from './positions.ts';
import type { Problem } from './problems.ts';
import type { Source } from './sources.ts';

interface Piece {
  readonly text: string;
  /** Of the text's start in its source, from 1. */
  readonly line: number;
}

export interface Document extends Piece {
  readonly value: unknown;
  readonly source: string;
  readonly number: number;
}

/** Of Go's templates or of Python's. */
const placeholder = /\{\{|%\([\w-]+\)s/;

/** The documents of a YAML or JSON stream that are not empty, and a problem for each that cannot be parsed. */
export function parseDocuments({ name: source, text }: Source): { documents: Document[]; problems: Problem[] } {
  const documents: Document[] = [];
  const problems: Problem[] = [];
  let number = 0;
  for (const piece of split(text)) {
    try {
      for (const parsed of parseJsonStream(piece) ?? parseYamlPiece(piece))
        documents.push({ ...parsed, source, number: ++number });
    } catch (error) {
      const yaml = error instanceof YAMLException ? error : undefined;
      const hint = placeholder.test(piece.text) ? '. If it is a template, fill it in first' : '';
      const message = `this is not valid YAML or JSON: ${yaml?.reason ?? messageOf(error)}${hint}`;
      const offset = Math.min(yaml?.mark?.position ?? 0, piece.text.trimEnd().length);
      problems.push({ source, document: ++number, line: piece.line + linesBefore(piece.text, offset), message });
    }
  }
  return { documents, problems };
}

/** A problem on the line of a field, or of its nearest parent that the document has. */
export function problemAt({ source, number, line, text }: Document, path: FieldPath, message: string): Problem {
  return { source, document: number, line: line + linesBefore(text, offsetOf(text, path)), message };
}

function split(stream: string): Piece[] {
  // Files that were joined keep their byte order marks, and a directive belongs to no document.
  const clean = stream.replaceAll(/\r\n?/g, '\n').replaceAll(/(?<=^|\n)\uFEFF?(?:%YAML .*)?/g, '');
  let next = 1;
  return clean.split(/(?<=\n)(?=---(?:\s|$))/).map((text) => {
    const line = next;
    next += linesBefore(text, text.length);
    return { text, line };
  });
}

function parseYamlPiece(piece: Piece): (Piece & { value: unknown })[] {
  return parseYamlDocuments(piece.text).flatMap((value) => (value === null ? [] : [{ ...piece, value }]));
}

/** JSON objects may follow each other with no separator, as `jq` prints them. Undefined for anything else. */
function parseJsonStream({ text, line }: Piece): (Piece & { value: unknown })[] | undefined {
  let start = /^(?:---)?\s*(?=\{\s*")/.exec(text)?.[0].length;
  if (start === undefined) return undefined;
  const parsed: (Piece & { value: unknown })[] = [];
  let [next, depth, inString] = [line + linesBefore(text, start), 0, false];
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') inString = !inString;
    if (inString || (token !== '{' && token !== '}')) continue;
    depth += token === '{' ? 1 : -1;
    if (depth > 0) continue;
    const json = text.slice(start, index + 1);
    try {
      parsed.push({ text: json, line: next, value: parseJson(json) });
    } catch {
      // It may still be YAML, whose parser also says where the fault is.
      return undefined;
    }
    next += linesBefore(json, json.length);
    start = index + 1;
  }
  return text.slice(start).trim() === '' ? parsed : undefined;
}
