import { expect } from 'vitest';
import { clusterTest } from '../../../../test/support/cluster.ts';
import {
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
  type ValidatingAdmissionPolicyBindingSpec,
  type ValidatingAdmissionPolicySpec,
} from '../../../api/generated/admissionregistration-v1.ts';
import { ConfigMap, Secret } from '../../../api/generated/core-v1.ts';
import type { Client } from '../../../client/client.ts';

const test = clusterTest({ runtime: 'none', controllers: 'none' });
const metadata = { name: 'limits' };
const secret = (name: string) => Secret.of({ metadata: { name } });

async function bind(
  client: Client,
  policy: ValidatingAdmissionPolicySpec,
  binding: ValidatingAdmissionPolicyBindingSpec = {},
) {
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE' as const], resources: ['secrets'] },
  ];
  await client.apply(
    ValidatingAdmissionPolicy.of({ metadata, spec: { matchConstraints: { resourceRules }, ...policy } }),
  );
  const spec = { policyName: 'limits', validationActions: ['Deny' as const], ...binding };
  await client.apply(ValidatingAdmissionPolicyBinding.of({ metadata, spec }));
}

test('a policy judges with its parameters and variables', async ({ client }) => {
  await bind(
    client,
    {
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      variables: [{ name: 'max', expression: 'int(params.data.max)' }],
      validations: [
        {
          expression: 'size(object.metadata.name) <= variables.max',
          messageExpression: '"%s takes %d letters".format([namespaceObject.metadata.name, variables.max])',
          reason: 'Forbidden',
        },
      ],
    },
    { paramRef: { name: 'limits', parameterNotFoundAction: 'Deny' } },
  );
  await expect(client.create(secret('a'))).rejects.toThrow('no params found');
  await client.create(ConfigMap.of({ metadata, data: { max: '3' } }));
  await client.create(secret('a'));
  await expect(client.create(secret('long'))).rejects.toMatchObject({
    reason: 'Forbidden',
    message: `secrets "long" is forbidden: ValidatingAdmissionPolicy 'limits' with binding 'limits' denied request: default takes 3 letters`,
  });
});

test('the failure policy decides about an expression that cannot run', async ({ client }) => {
  const validations = [{ expression: 'object.missing == 1' }];
  await bind(client, { validations });
  await expect(client.create(secret('a'))).rejects.toThrow('no such key: missing');
  await bind(client, { validations, failurePolicy: 'Ignore' });
  await expect(client.create(secret('a'))).resolves.toBeDefined();
});

test('match conditions can ask the authorizer', async ({ client }) => {
  const expression = `!authorizer.serviceAccount('default', request.name).group('').resource('pods').check('get').allowed()`;
  const matchConditions = [
    { name: 'weak', expression },
    { name: 'named', expression: 'request.name != "spared"' },
  ];
  await bind(client, { matchConditions, validations: [{ expression: 'false' }] });
  await client.create(secret('spared'));
  await expect(client.create(secret('a'))).rejects.toMatchObject({ reason: 'Invalid' });
});

test('a binding that only warns lets the write through', async ({ client }) => {
  await bind(client, { validations: [{ expression: 'false' }] }, { validationActions: ['Warn'] });
  await client.create(secret('a'));
  expect(await client.find(Secret, 'a')).toBeDefined();
});

test('a policy with a faulty expression is refused', async ({ client }) => {
  await expect(bind(client, { validations: [{ expression: 'params.on == true' }] })).rejects.toThrow(
    "undeclared reference to 'params'",
  );
});
