import type { Attributes, User } from '../call.ts';

export const mastersGroup = 'system:masters';

/** For a question that is not a request's own, such as whether its user may also `bind`. */
export function attributesFor(user: User, asked: Partial<Omit<Attributes, 'user'>>): Attributes {
  return {
    user,
    verb: '',
    path: '',
    group: '',
    version: '*',
    plural: '',
    subresource: '',
    namespace: '',
    name: '',
    ...asked,
  };
}

/** `pods`, or `pods/log`. */
export function resourcePathOf({ plural, subresource }: Attributes): string {
  return subresource ? `${plural}/${subresource}` : plural;
}
