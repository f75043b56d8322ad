// One call of grpc.health.v1.Health/Check.
import { connect, type IncomingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { PbfWriter } from 'pbf';

const servingStates = ['UNKNOWN', 'SERVING', 'NOT_SERVING', 'SERVICE_UNKNOWN'];
/** A flag for compression, and the length. */
const prefixBytes = 5;

export async function checkGrpc(socket: Duplex, authority: string, service: string): Promise<string | undefined> {
  const session = connect(`http://${authority}`, { createConnection: () => socket });
  // The call fails with the same error.
  session.on('error', () => session.destroy());
  try {
    const call = session.request({
      ':method': 'POST',
      ':path': '/grpc.health.v1.Health/Check',
      'content-type': 'application/grpc',
      te: 'trailers',
    });
    const outcome: IncomingHttpHeaders = {};
    const note = (headers: IncomingHttpHeaders): void => void Object.assign(outcome, headers);
    call.on('response', note).on('trailers', note).end(requestFor(service));
    const reply = await buffer(call);
    if (outcome['grpc-status'] !== '0') {
      return `error: health rpc probe failed: code = ${String(outcome['grpc-status'])} desc = ${String(outcome['grpc-message'] ?? '')}`;
    }
    // The reply's only field is a small number, which is left out when it is zero.
    const state = servingStates[reply[prefixBytes + 1] ?? 0];
    return state === 'SERVING' ? undefined : `service unhealthy (responded with "${state}")`;
  } finally {
    session.destroy();
  }
}

function requestFor(service: string): Buffer {
  const writer = new PbfWriter();
  writer.writeStringField(1, service);
  const message = writer.finish();
  const prefix = Buffer.alloc(prefixBytes);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}
