import { type Token, tokenize, unquote } from './lexer.ts';
import { expandMacro } from './macros.ts';
import { type Expression, type Item, SourceError } from './syntax.ts';
import { Boxed, type Value } from './values.ts';

const maxLength = 100_000;
const maxDepth = 250;
/** From the loosest to the tightest. The two logical ones come before them. */
const binaryOperators = [
  ['==', '!=', '<', '<=', '>', '>=', 'in'],
  ['+', '-'],
  ['*', '/', '%'],
];
const constants = new Map<string, Value>([
  ['true', true],
  ['false', false],
  ['null', null],
]);
const reserved = 'as break const continue else for function if import let loop namespace package return var void while';

export const keywords: ReadonlySet<string> = new Set([...constants.keys(), 'in', ...reserved.split(' ')]);

/** `isDeclared` knows the names with a dot in them, such as `sets.contains`. Throws a SourceError. */
export function parse(source: string, isDeclared: (name: string) => boolean): Expression {
  if (source.length > maxLength)
    throw new SourceError(0, `expression code point size exceeds limit: size: ${source.length}, limit ${maxLength}`);
  return new Parser(source, isDeclared).whole();
}

function operation(name: string, { offset }: Token, ...args: Expression[]): Expression {
  return { is: 'call', name, isMethod: false, args, offset };
}

function dottedName(expression: Expression): string {
  if (expression.is === 'selection') return `${dottedName(expression.of)}.${expression.field}`;
  return expression.is === 'name' ? expression.name : '';
}

class Parser {
  readonly #tokens: readonly Token[];
  readonly #end: Token;
  readonly #isDeclared: (name: string) => boolean;
  #position = 0;
  #depth = 0;

  constructor(source: string, isDeclared: (name: string) => boolean) {
    this.#tokens = tokenize(source);
    this.#end = { is: 'end', text: '<EOF>', offset: source.length };
    this.#isDeclared = isDeclared;
  }

  whole(): Expression {
    const expression = this.#expression();
    return this.#next.is === 'end' ? expression : this.#unexpected('<EOF>');
  }

  get #next(): Token {
    return this.#tokens[this.#position] ?? this.#end;
  }

  #take(...texts: string[]): Token | undefined {
    return texts.includes(this.#next.text) ? this.#tokens[this.#position++] : undefined;
  }

  #expect(text: string): Token {
    return this.#take(text) ?? this.#unexpected(`'${text}'`);
  }

  #unexpected(wanted: string): never {
    const { offset, text } = this.#next;
    throw new SourceError(offset, `Syntax error: mismatched input '${text}' expecting ${wanted}`);
  }

  /** Each link of a chain such as `a.b.c` counts too, because it makes the tree deeper. */
  #deepen(): void {
    if (++this.#depth > maxDepth) throw new SourceError(this.#next.offset, 'max recursion depth exceeded');
  }

  #nested(read: () => Expression): Expression {
    const depth = this.#depth;
    const expression = read();
    this.#depth = depth;
    return expression;
  }

  #expression(): Expression {
    return this.#nested(() => {
      this.#deepen();
      const condition = this.#or();
      const mark = this.#take('?');
      if (!mark) return condition;
      const chosen = this.#or();
      this.#expect(':');
      return operation('_?_:_', mark, condition, chosen, this.#expression());
    });
  }

  #or(): Expression {
    return this.#logical('||', () => this.#logical('&&', () => this.#binary(0)));
  }

  /** One node for the whole chain, so that it may be of any length. */
  #logical(sign: string, operand: () => Expression): Expression {
    const first = this.#nested(operand);
    const mark = this.#next;
    const rest: Expression[] = [];
    while (this.#take(sign)) rest.push(this.#nested(operand));
    return rest.length > 0 ? operation(`_${sign}_`, mark, first, ...rest) : first;
  }

  #binary(level: number): Expression {
    const signs = binaryOperators[level];
    if (!signs) return this.#nested(() => this.#unary());
    let left = this.#binary(level + 1);
    for (let sign; (sign = this.#take(...signs)); this.#deepen()) {
      left = operation(sign.text === 'in' ? '@in' : `_${sign.text}_`, sign, left, this.#binary(level + 1));
    }
    return left;
  }

  #unary(): Expression {
    const sign = this.#take('!', '-');
    if (!sign) return this.#members(this.#primary());
    // The smallest int has no positive twin, so the sign is part of a number.
    if (sign.text === '-' && (this.#next.is === 'int' || this.#next.is === 'double'))
      return this.#members(this.#number(-1));
    this.#deepen();
    return operation(`${sign.text}_`, sign, this.#unary());
  }

  #members(primary: Expression): Expression {
    let of = primary;
    for (let sign; (sign = this.#take('.', '[')); this.#deepen()) {
      const isOptional = Boolean(this.#take('?'));
      if (sign.text === '[') {
        of = operation(isOptional ? '_[?_]' : '_[_]', sign, of, this.#expression());
        this.#expect(']');
        continue;
      }
      const field = this.#word().text;
      const name = `${dottedName(of)}.${field}`;
      const isCall = !isOptional && this.#next.text === '(';
      if (this.#isDeclared(name)) of = isCall ? this.#call(name) : { is: 'name', name, offset: of.offset };
      else if (isCall) of = this.#call(field, of);
      else of = { is: 'selection', of, field, mode: isOptional ? 'optional' : 'plain', offset: sign.offset };
    }
    return of;
  }

  #call(name: string, ...receiver: Expression[]): Expression {
    const { offset } = this.#expect('(');
    const args = [...receiver, ...this.#until(')', () => this.#expression())];
    return expandMacro({ is: 'call', name, isMethod: receiver.length > 0, args, offset });
  }

  #until<T>(closing: string, read: () => T): T[] {
    const items: T[] = [];
    while (!this.#take(closing)) {
      items.push(read());
      if (this.#next.text !== closing && !this.#take(',')) this.#unexpected(`{'${closing}', ','}`);
    }
    return items;
  }

  #word(): Token {
    const token = this.#next;
    if (token.is !== 'word' || token.text === 'in' || constants.has(token.text)) this.#unexpected('IDENTIFIER');
    this.#position++;
    return token;
  }

  #primary(): Expression {
    const token = this.#next;
    const { is, offset } = token;
    if (is === 'int' || is === 'uint' || is === 'double') return this.#number(1);
    const value = is === 'quoted' ? unquote(token) : constants.get(token.text);
    if (value !== undefined) {
      this.#position++;
      return { is: 'literal', value, offset };
    }
    if (this.#take('[')) return { is: 'list', items: this.#until(']', () => this.#item()), offset };
    if (this.#take('{')) return { is: 'map', items: this.#until('}', () => this.#entry()), offset };
    if (this.#take('(')) {
      const inner = this.#expression();
      this.#expect(')');
      return inner;
    }
    if (!this.#take('.') && is !== 'word') this.#unexpected('an expression');
    const name = this.#word().text;
    if (keywords.has(name)) throw new SourceError(offset, `reserved identifier: ${name}`);
    return this.#next.text === '(' ? this.#call(name) : { is: 'name', name, offset };
  }

  #item(): Item {
    return { isOptional: Boolean(this.#take('?')), value: this.#expression() };
  }

  #entry(): Item & { key: Expression } {
    const { isOptional, value: key } = this.#item();
    this.#expect(':');
    return { isOptional, key, value: this.#expression() };
  }

  #number(sign: 1 | -1): Expression {
    const { is, text, offset } = this.#next;
    this.#position++;
    if (is === 'double') return { is: 'literal', value: sign * Number(text), offset };
    const amount = BigInt(sign) * BigInt(text.replace(/u$/i, ''));
    if (amount !== (is === 'int' ? BigInt.asIntN(64, amount) : BigInt.asUintN(64, amount)))
      throw new SourceError(offset, `invalid ${is} literal`);
    return { is: 'literal', value: is === 'int' ? amount : new Boxed('uint', amount), offset };
  }
}
