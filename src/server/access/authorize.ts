import type { Attributes } from '../call.ts';
import type { Decision } from '../extension.ts';
import type { Server } from '../server.ts';

export function createAuthorizer(_server: Server): (attributes: Attributes) => Decision {
  return ({ user, path }) => ({
    allowed: user.groups.includes('system:masters') || /^\/(healthz|livez|readyz|version)$/.test(path),
  });
}
