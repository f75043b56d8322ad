// The relay runs in a helper container and does there what this process cannot do from outside the engine's machine.
// Each call and each connection is a channel over its standard streams.
import { calls } from './calls.ts';
import { channels } from './channels.ts';
import { type Channel, Multiplexer } from './multiplexer.ts';
import type { RelayRequest } from './protocol.ts';

type Handler = (...inputs: unknown[]) => Promise<unknown>;

async function serve(channel: Channel, { is, name, input }: RelayRequest): Promise<void> {
  if (is === 'channel') await (channels[name as keyof typeof channels] as Handler)(input, channel);
  else channel.end(JSON.stringify({ result: await (calls[name as keyof typeof calls] as Handler)(input) }));
}

void new Multiplexer(process.stdout)
  .read(process.stdin, (channel, request) => {
    serve(channel, JSON.parse(request) as RelayRequest).catch((error: Error) => channel.destroy(error));
  })
  .finally(() => process.exit());
