// Reaching a server through an HTTP or SOCKS5 proxy.
import { once } from 'node:events';
import { BlockList, connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';

const handshakeMs = 30_000;
const longestHead = 16_384;

/** Without the brackets of an IPv6 address. */
export const hostOf = ({ hostname }: URL): string => hostname.replaceAll(/^\[|\]$/g, '');

export function portOf({ port, protocol }: URL): number {
  return Number(port) || (protocol === 'socks5:' ? 1080 : protocol === 'https:' ? 443 : 80);
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(hostOf(url));
}

/** As Go programs read HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
export function proxyFromEnvironment(server: URL, environment: NodeJS.ProcessEnv = process.env): string | undefined {
  const variable = (name: string): string => environment[name.toUpperCase()] || environment[name] || '';
  const proxy = variable(`${server.protocol.slice(0, -1)}_proxy`);
  const exceptions = variable('no_proxy').toLowerCase().split(',');
  if (!proxy || isLoopback(server) || exceptions.some((entry) => covers(entry.trim(), server))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function covers(entry: string, server: URL): boolean {
  const host = hostOf(server);
  if (entry === '*' || entry === host) return true;
  const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (bits) {
    const family = isIP(network) === 6 ? 'ipv6' : 'ipv4';
    if (!isIP(network) || Number(bits) > (family === 'ipv6' ? 128 : 32)) return false;
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const [, domain, port] = /^\*?(.+?)(?::(\d+))?$/.exec(entry) ?? [];
  if (!domain || (port && Number(port) !== portOf(server))) return false;
  return server.hostname === domain || host.endsWith(domain.startsWith('.') ? domain : `.${domain}`);
}

/** A connection to the server, which is yet to be secured. */
export async function tunnel(proxy: URL, server: URL): Promise<Socket> {
  const address = { host: hostOf(proxy), port: portOf(proxy) };
  const socket =
    proxy.protocol === 'https:'
      ? connectTls({ ...address, servername: isIP(address.host) ? undefined : address.host })
      : connectTcp(address);
  const limit = setTimeout(() => socket.destroy(new Error(`the proxy ${proxy.host} does not answer`)), handshakeMs);
  try {
    await (proxy.protocol === 'socks5:' ? askSocks : askHttp)(socket, proxy, server);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(limit);
  }
}

async function askHttp(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const target = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  const authorization = proxy.username && `Proxy-Authorization: Basic ${login}\r\n`;
  socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n${authorization}\r\n`);
  let head = '';
  while (!head.endsWith('\r\n\r\n') && head.length < longestHead) head += (await take(socket, 1)).toString('latin1');
  if (!/^HTTP\/1\.\d 200/.test(head)) throw new Error(`the proxy ${proxy.host} answered ${head.split('\r', 1)[0]}`);
}

/** RFC 1928, with the passwords of RFC 1929. */
async function askSocks(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const counted = (text: string): number[] => [Buffer.byteLength(text), ...Buffer.from(text)];
  const ask = async (...bytes: number[]): Promise<number | undefined> => {
    socket.write(Buffer.from(bytes));
    return (await take(socket, 2))[1];
  };
  const [withoutLogin, withPassword] = [0, 2];
  let status = await ask(5, 2, withoutLogin, withPassword);
  if (status === withPassword)
    status = await ask(
      1,
      ...counted(decodeURIComponent(proxy.username)),
      ...counted(decodeURIComponent(proxy.password)),
    );
  const port = portOf(server);
  if (status === 0) status = await ask(5, 1, 0, 3, ...counted(hostOf(server)), port >> 8, port & 255);
  if (status !== 0) throw new Error(`the proxy ${proxy.host} refused with SOCKS code ${status}`);
  const [, addressType] = await take(socket, 2);
  const addressLength = addressType === 3 ? (await take(socket, 1)).readUInt8() : addressType === 1 ? 4 : 16;
  await take(socket, addressLength + 2);
}

async function take(socket: Socket, count: number): Promise<Buffer> {
  for (;;) {
    const bytes = socket.read(count) as Buffer | null;
    if (bytes?.length === count) return bytes;
    if (bytes || !socket.readable) throw new Error('the proxy closed the connection');
    const waiting = new AbortController();
    await Promise.race(['readable', 'close'].map((event) => once(socket, event, waiting))).finally(() =>
      waiting.abort(),
    );
  }
}
