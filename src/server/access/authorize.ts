import type { Attributes } from '../call.ts';
import type { Decision } from '../extension.ts';
import type { Server } from '../server.ts';
import { mastersGroup } from './attributes.ts';
import { decideForNode, nodeNameOf } from './node-authorizer.ts';
import { rbacOf } from './rbac.ts';

const allowed: Decision = { allowed: true };

/** The modes Node and RBAC. Neither reads its objects before a user outside `system:masters` needs them. */
export function createAuthorizer(server: Server): (attributes: Attributes) => Decision {
  return (attributes) => {
    if (server.settings.allowsEverything || attributes.user.groups.includes(mastersGroup)) return allowed;
    const node = nodeNameOf(attributes.user);
    const asNode = node === undefined ? undefined : decideForNode(server, node, attributes);
    if (asNode?.allowed) return asNode;
    const byRole = server.part(rbacOf).decide(attributes);
    return byRole.allowed || !asNode?.reason ? byRole : asNode;
  };
}
