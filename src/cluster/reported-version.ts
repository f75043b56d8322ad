import { PinnaceError } from '../base/errors.ts';

/** `1.30` becomes `v1.30.0`. A vendor's suffix, as in `v1.30.2-eks-1`, stays. */
export function reportedVersion(text: string): string {
  const [, release, patch = '.0', suffix = ''] =
    /^v?(1\.[1-9]\d{0,2})(\.(?:0|[1-9]\d{0,2}))?([-+][\da-zA-Z][-+.\da-zA-Z]{0,60})?$/.exec(text) ?? [];
  if (!release)
    throw new PinnaceError(`--kube-version ${JSON.stringify(text)} is not valid: use one such as 1.31 or v1.31.2.`);
  return `v${release}${patch}${suffix}`;
}
