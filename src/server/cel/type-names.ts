import { fullNameOf } from './types.ts';
import { Boxed } from './values.ts';

const simpleTypes = 'bool int uint double string bytes list map type null optional duration timestamp net.IP net.CIDR';

/** The names, such as `int` or `google.protobuf.Duration`, that stand for a type in an expression. */
export const typeNames: ReadonlySet<string> = new Set(simpleTypes.split(' ').map(fullNameOf));

export const typeValue = (name: string): Boxed<string> => new Boxed('type', fullNameOf(name));
